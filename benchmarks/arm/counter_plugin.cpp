// A qemu plugin that counts the instructions that the main thread of an AArch64 program executes between two
// calls of getppid(). At the second it prints `block ADDRESS LENGTH RUNS` for each basic block that ran.
//
// qemu's package has no plugin header, so this declares what it uses of the plugin API of qemu 10.
#include <cinttypes>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <deque>
#include <vector>

extern "C" {
struct QemuBlock;
using Word = std::uint64_t;
std::size_t qemu_plugin_tb_n_insns(const QemuBlock*);
Word qemu_plugin_tb_vaddr(const QemuBlock*);
void qemu_plugin_register_vcpu_tb_exec_cb(QemuBlock*, void (*)(unsigned, void*), int flags, void* data);
void qemu_plugin_register_vcpu_tb_trans_cb(Word plugin, void (*)(Word, QemuBlock*));
void qemu_plugin_register_vcpu_syscall_cb(Word plugin, void (*)(Word, unsigned, std::int64_t, Word, Word, Word, Word,
                                                                Word, Word, Word, Word));
int qemu_plugin_version = 2;
}

namespace {

struct Block {
  Word address, length, runs;
};

constexpr unsigned main_thread = 0;
std::deque<Block> blocks;  // Its elements never move, so the translated code can hold their addresses.
std::vector<Block*> ran;
bool counting = false;

void on_execution(unsigned thread, void* data) {
  auto* const block = static_cast<Block*>(data);
  if (thread == main_thread && counting && block->runs++ == 0) ran.push_back(block);
}

void on_translation(Word /*plugin*/, QemuBlock* code) {
  constexpr int reads_no_registers = 0;
  blocks.push_back({qemu_plugin_tb_vaddr(code), qemu_plugin_tb_n_insns(code), 0});
  qemu_plugin_register_vcpu_tb_exec_cb(code, on_execution, reads_no_registers, &blocks.back());
}

void on_system_call(Word /*plugin*/, unsigned thread, std::int64_t number, auto... /*arguments*/) {
  constexpr int getppid_on_aarch64 = 173;
  if (thread != main_thread || number != getppid_on_aarch64) return;
  for (Block* block : ran) {
    std::printf("block %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", block->address, block->length, block->runs);
    block->runs = 0;
  }
  ran.clear();
  static_cast<void>(std::fflush(stdout));
  counting = !counting;
}

}  // namespace

extern "C" int qemu_plugin_install(Word plugin, const void* /*info*/, int /*argc*/, char** /*argv*/) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(plugin, on_system_call);
  return 0;
}
