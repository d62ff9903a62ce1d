// A qemu plugin that counts the instructions that a single-threaded AArch64 program executes between two calls of
// getppid(). At the second it prints `block ADDRESS LENGTH RUNS` for each basic block that ran.
//
// Debian installs no plugin header, so this declares what it uses of the plugin API of qemu 7.2 to 8.2.
#include <cinttypes>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <deque>

extern "C" {
struct QemuBlock;
using Word = std::uint64_t;
std::size_t qemu_plugin_tb_n_insns(const QemuBlock*);
Word qemu_plugin_tb_vaddr(const QemuBlock*);
void qemu_plugin_register_vcpu_tb_exec_inline(QemuBlock*, int operation, void* counter, Word amount);
void qemu_plugin_register_vcpu_tb_trans_cb(Word plugin, void (*)(Word, QemuBlock*));
void qemu_plugin_register_vcpu_syscall_cb(Word plugin, void (*)(Word, unsigned, std::int64_t, Word, Word, Word, Word,
                                                                Word, Word, Word, Word));
int qemu_plugin_version = 1;
}

namespace {

struct Block {
  Word address, length, runs;
};

std::deque<Block> blocks;  // Its elements never move, so the translated code can hold their addresses.
bool counting = false;

void on_translation(Word /*plugin*/, QemuBlock* code) {
  constexpr int add = 0;
  blocks.push_back({qemu_plugin_tb_vaddr(code), qemu_plugin_tb_n_insns(code), 0});
  qemu_plugin_register_vcpu_tb_exec_inline(code, add, &blocks.back().runs, 1);
}

void on_system_call(Word /*plugin*/, unsigned /*core*/, std::int64_t number, auto... /*arguments*/) {
  constexpr int getppid_on_aarch64 = 173;
  if (number != getppid_on_aarch64) return;
  for (Block& block : blocks) {
    if (counting && block.runs > 0) {
      std::printf("block %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", block.address, block.length, block.runs);
    }
    block.runs = 0;
  }
  static_cast<void>(std::fflush(stdout));
  counting = !counting;
}

}  // namespace

extern "C" int qemu_plugin_install(Word plugin, const void* /*info*/, int /*argc*/, char** /*argv*/) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(plugin, on_system_call);
  return 0;
}
