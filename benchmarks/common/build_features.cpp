// This unit has the kernels' flags, so that the compiler's macros describe them. It is not optimised, so that the check
// itself uses no instruction that may be missing.
#include "common/build_features.hpp"

#include <cstdio>
#include <cstdlib>
#include <lathe/processor.hpp>

namespace lathe::programs {
namespace {

#if defined(__aarch64__) || defined(__arm__)
/// It runs before every other initialiser of the program.
[[gnu::constructor(101)]] void require_built_features() {
  const Features missing = built_features.without(Features::of_processor());
  if (missing.empty()) return;
  static_cast<void>(
      std::fprintf(stderr, "This program was built for features that this CPU lacks: %s\n", missing.names().c_str()));
  std::_Exit(2);
}
#endif

}  // namespace

std::string unused_features() {
  const Features unused = Features::of_processor().without(built_features);
  std::string names;
  for (const char* const name : {"dotprod", "fp16", "i8mm", "fp16fml", "bf16", "sme2", "neon", "vfpv4"}) {
    if (unused.has(name)) names.append(names.empty() ? "" : ", ").append(name);
  }
  return names;
}

}  // namespace lathe::programs
