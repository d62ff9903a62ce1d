#include <array>
#include <lathe/processor.hpp>
#include <string_view>

#include "runtime/backend.hpp"

// Weak, so that one which the build leaves out is null.
extern "C" [[gnu::weak]] const lathe::Copy<lathe::provider::MakeBackend> lathe_avx512_vnni, lathe_avx512,
    lathe_avx_vnni, lathe_avx2, lathe_i8mm, lathe_dotprod, lathe_neon;

namespace lathe::provider {
namespace {

InstructionSet if_usable(const char* name, const Copy<MakeBackend>* copy, Weaknesses weak = {}) {
  static const Features offered = Features::of_processor();
  const bool usable = copy != nullptr && copy->needs.without(offered).empty();
  return {name, usable ? copy->function : nullptr, weak};
}

}  // namespace

const InstructionSet* find_instruction_set(std::string_view name) {
  static const std::array all{if_usable("avx512_vnni", &lathe_avx512_vnni, {.small_groups = true}),
                              if_usable("avx512", &lathe_avx512, {.signed_bytes = true, .small_groups = true}),
                              if_usable("avx_vnni", &lathe_avx_vnni),
                              if_usable("avx2", &lathe_avx2, {.signed_bytes = true}),
                              if_usable("i8mm", &lathe_i8mm),
                              if_usable("dotprod", &lathe_dotprod),
                              if_usable("neon", &lathe_neon)};
  for (const InstructionSet& set : all) {
    if (set.make != nullptr && (name.empty() || name == set.name)) return &set;
  }
  return nullptr;
}

}  // namespace lathe::provider
