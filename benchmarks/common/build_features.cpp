// This unit has the kernels' flags, so that the compiler's macros describe them. It is not optimised, so that the check
// itself uses no instruction that may be missing.
#include "common/build_features.hpp"

#if defined(__linux__) && (defined(__aarch64__) || defined(__arm__))

#include <sys/auxv.h>
#include <unistd.h>

#include <cstdio>

namespace lathe::programs {
namespace {

struct Feature {
  const char* name;
  unsigned long word;  ///< With `bit`, its place in Linux's hardware capabilities.
  unsigned bit;
  bool built;
  bool has_kernels = false;

  bool offered() const { return (getauxval(word) >> bit & 1U) != 0; }
};

// A feature's macro is a number if it is defined, and stays its own name if not.
#define LATHE_TEXT(macro) #macro
#define LATHE_DEFINED(macro) (LATHE_TEXT(macro)[0] != '_')

// Besides Lathe's own choices, the features that a compiler uses unasked.
constexpr Feature features[] = {
#ifdef __aarch64__
    {"dotprod", AT_HWCAP, 20, LATHE_DEFINED(__ARM_FEATURE_DOTPROD), true},
    {"fp16", AT_HWCAP, 10, LATHE_DEFINED(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC), true},
    {"i8mm", AT_HWCAP2, 13, LATHE_DEFINED(__ARM_FEATURE_MATMUL_INT8), true},
    {"fp16fml", AT_HWCAP, 23, LATHE_DEFINED(__ARM_FEATURE_FP16_FML), true},
    {"bf16", AT_HWCAP2, 14, LATHE_DEFINED(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC), true},
    {"sme2", AT_HWCAP2, 37, LATHE_DEFINED(__ARM_FEATURE_SME2), true},
    {"lse", AT_HWCAP, 8, LATHE_DEFINED(__ARM_FEATURE_ATOMICS)},
    {"rdm", AT_HWCAP, 12, LATHE_DEFINED(__ARM_FEATURE_QRDMX)},
    {"sha3", AT_HWCAP, 17, LATHE_DEFINED(__ARM_FEATURE_SHA3)},
    {"sve", AT_HWCAP, 22, LATHE_DEFINED(__ARM_FEATURE_SVE)},
    {"sve2", AT_HWCAP2, 1, LATHE_DEFINED(__ARM_FEATURE_SVE2)},
#else
    {"neon", AT_HWCAP, 12, LATHE_DEFINED(__ARM_NEON), true},
    {"vfpv4", AT_HWCAP, 16, LATHE_DEFINED(__ARM_FEATURE_FMA), true},
    {"idiv", AT_HWCAP, 17, LATHE_DEFINED(__ARM_FEATURE_IDIV)},
#endif
};

/// It runs before every other initialiser of the program.
[[gnu::constructor(101)]] void require_built_features() {
  int missing = 0;
  for (const Feature& feature : features) {
    if (!feature.built || feature.offered()) continue;
    dprintf(STDERR_FILENO, "%s%s", missing++ == 0 ? "This program was built for features that this CPU lacks: " : ", ",
            feature.name);
  }
  if (missing == 0) return;
  dprintf(STDERR_FILENO, "\n");
  _exit(2);
}

}  // namespace

std::string unused_features() {
  std::string names;
  for (const Feature& feature : features) {
    if (feature.has_kernels && !feature.built && feature.offered())
      names.append(names.empty() ? "" : ", ").append(feature.name);
  }
  return names;
}

}  // namespace lathe::programs

#else

std::string lathe::programs::unused_features() { return {}; }

#endif
