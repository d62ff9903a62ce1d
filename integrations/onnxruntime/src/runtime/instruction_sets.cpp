#include <algorithm>
#include <array>
#include <utility>

#include "runtime/backend.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

// Weak, so that one which the build leaves out is null.
extern "C" [[gnu::weak]] lathe::provider::MakeBackend lathe_avx512_vnni, lathe_avx512, lathe_avx_vnni, lathe_avx2,
    lathe_i8mm, lathe_dotprod, lathe_neon;

namespace lathe::provider {
namespace {

using Candidate = std::pair<InstructionSet, bool>;

#ifdef __x86_64__

/// Older compilers have no name for it.
bool has_avx_vnni() {
  std::array<unsigned, 4> words{};
  return __get_cpuid_count(7, 1, words.data(), &words[1], &words[2], &words[3]) != 0 && (words[0] & 16U) != 0;
}

auto candidates() {
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  const bool avx512 =
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return std::array{Candidate{{"avx512_vnni", lathe_avx512_vnni}, avx512 && __builtin_cpu_supports("avx512vnni")},
                    Candidate{{"avx512", lathe_avx512}, avx512},
                    Candidate{{"avx_vnni", lathe_avx_vnni}, avx2 && has_avx_vnni()},
                    Candidate{{"avx2", lathe_avx2}, avx2}};
}

#else

auto candidates() {
  const bool dotprod = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  return std::array{Candidate{{"i8mm", lathe_i8mm}, dotprod && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0},
                    Candidate{{"dotprod", lathe_dotprod}, dotprod}, Candidate{{"neon", lathe_neon}, true}};
}

#endif

}  // namespace

const InstructionSet* find_instruction_set(std::string_view name) {
  static const auto all = candidates();
  for (const auto& [set, supported] : all) {
    if (supported && set.make != nullptr && (name.empty() || name == set.name)) return &set;
  }
  return nullptr;
}

}  // namespace lathe::provider
