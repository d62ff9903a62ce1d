// The optional instructions that Lathe or a compiler may use unasked: the macro that says that a unit is built with
// each, and where the system says that the processor has it. Lathe asks for AMX itself, when it is about to use it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#if defined(__x86_64__) || defined(__i386__)

namespace lathe::detail {

struct FeaturePlace {
  enum Register : std::uint8_t { eax, ebx, ecx, edx };
  /// The registers that the system must save, as bits of XCR0.
  enum State : std::uint32_t { legacy = 0, ymm = 0x6, zmm = 0xe6, apx = 1U << 19U };

  std::uint32_t leaf, subleaf;
  Register word;
  unsigned bit;
  State state = legacy;
};

inline std::array<std::uint32_t, 4> cpuid(std::uint32_t leaf, std::uint32_t subleaf = 0) {
  std::array<std::uint32_t, 4> words{};
  asm("cpuid" : "=a"(words[0]), "=b"(words[1]), "=c"(words[2]), "=d"(words[3]) : "a"(leaf), "c"(subleaf));
  return words;
}

inline bool is_offered(const FeaturePlace& place) {
  const bool exists =
      place.leaf <= cpuid(place.leaf & 0x80000000U)[0] && (place.subleaf == 0 || place.subleaf <= cpuid(place.leaf)[0]);
  if (!exists || (cpuid(place.leaf, place.subleaf)[place.word] >> place.bit & 1U) == 0) return false;
  if (place.state == FeaturePlace::legacy) return true;
  constexpr unsigned osxsave = 27;
  std::uint32_t saved = 0;
  if ((cpuid(1)[FeaturePlace::ecx] >> osxsave & 1U) != 0) asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  return (saved & place.state) == place.state;
}

}  // namespace lathe::detail

// clang-format off
#define LATHE_DETAIL_PLACE(leaf, subleaf, word, bit, state) {leaf, subleaf, FeaturePlace::word, bit, FeaturePlace::state}
#define LATHE_DETAIL_FEATURES(X) \
  X("sse3",            __SSE3__,            1, 0, ecx, 0, legacy) \
  X("ssse3",           __SSSE3__,           1, 0, ecx, 9, legacy) \
  X("sse4.1",          __SSE4_1__,          1, 0, ecx, 19, legacy) \
  X("sse4.2",          __SSE4_2__,          1, 0, ecx, 20, legacy) \
  X("sse4a",           __SSE4A__,           0x80000001, 0, ecx, 6, legacy) \
  X("popcnt",          __POPCNT__,          1, 0, ecx, 23, legacy) \
  X("lzcnt",           __LZCNT__,           0x80000001, 0, ecx, 5, legacy) \
  X("movbe",           __MOVBE__,           1, 0, ecx, 22, legacy) \
  X("bmi",             __BMI__,             7, 0, ebx, 3, legacy) \
  X("bmi2",            __BMI2__,            7, 0, ebx, 8, legacy) \
  X("gfni",            __GFNI__,            7, 0, ecx, 8, legacy) \
  X("apxf",            __APX_F__,           7, 1, edx, 21, apx) \
  X("avx",             __AVX__,             1, 0, ecx, 28, ymm) \
  X("avx2",            __AVX2__,            7, 0, ebx, 5, ymm) \
  X("fma",             __FMA__,             1, 0, ecx, 12, ymm) \
  X("f16c",            __F16C__,            1, 0, ecx, 29, ymm) \
  X("avxvnni",         __AVXVNNI__,         7, 1, eax, 4, ymm) \
  X("avxvnniint8",     __AVXVNNIINT8__,     7, 1, edx, 4, ymm) \
  X("avx512f",         __AVX512F__,         7, 0, ebx, 16, zmm) \
  X("avx512cd",        __AVX512CD__,        7, 0, ebx, 28, zmm) \
  X("avx512dq",        __AVX512DQ__,        7, 0, ebx, 17, zmm) \
  X("avx512bw",        __AVX512BW__,        7, 0, ebx, 30, zmm) \
  X("avx512vl",        __AVX512VL__,        7, 0, ebx, 31, zmm) \
  X("avx512vnni",      __AVX512VNNI__,      7, 0, ecx, 11, zmm) \
  X("avx512vbmi",      __AVX512VBMI__,      7, 0, ecx, 1, zmm) \
  X("avx512vbmi2",     __AVX512VBMI2__,     7, 0, ecx, 6, zmm) \
  X("avx512bitalg",    __AVX512BITALG__,    7, 0, ecx, 12, zmm) \
  X("avx512vpopcntdq", __AVX512VPOPCNTDQ__, 7, 0, ecx, 14, zmm) \
  X("avx512bf16",      __AVX512BF16__,      7, 1, eax, 5, zmm) \
  X("avx512fp16",      __AVX512FP16__,      7, 0, edx, 23, zmm)
// clang-format on

#elif defined(__aarch64__) || defined(__arm__)

#ifdef __linux__
#include <sys/auxv.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(_WIN32)
extern "C" __declspec(dllimport) int __stdcall IsProcessorFeaturePresent(unsigned long);  // As windows.h has it.
#endif

namespace lathe::detail {

struct FeaturePlace {
  unsigned word, bit;  ///< In Linux's hardware capabilities.
  const char* apple = nullptr;
  unsigned windows = 0;  ///< The number of this feature or of one that implies it, if there is any.
};

inline bool is_offered([[maybe_unused]] const FeaturePlace& place) {
#ifdef __linux__
  return (getauxval(place.word == 1 ? AT_HWCAP : AT_HWCAP2) >> place.bit & 1U) != 0;
#elif defined(__APPLE__)
  int value = 0;
  std::size_t size = sizeof value;
  return place.apple != nullptr && sysctlbyname(place.apple, &value, &size, nullptr, 0) == 0 && value != 0;
#elif defined(_WIN32)
  return place.windows != 0 && IsProcessorFeaturePresent(place.windows) != 0;
#else
  return false;
#endif
}

}  // namespace lathe::detail

// clang-format off
#define LATHE_DETAIL_PLACE(...) {__VA_ARGS__}
#ifdef __aarch64__
#define LATHE_DETAIL_FEATURES(X) \
  X("dotprod", __ARM_FEATURE_DOTPROD,                1, 20, "hw.optional.arm.FEAT_DotProd", 43) \
  X("fp16",    __ARM_FEATURE_FP16_VECTOR_ARITHMETIC, 1, 10, "hw.optional.arm.FEAT_FP16", 67) \
  X("i8mm",    __ARM_FEATURE_MATMUL_INT8,            2, 13, "hw.optional.arm.FEAT_I8MM", 66) \
  X("fp16fml", __ARM_FEATURE_FP16_FML,               1, 23, "hw.optional.arm.FEAT_FHM") \
  X("bf16",    __ARM_FEATURE_BF16_VECTOR_ARITHMETIC, 2, 14, "hw.optional.arm.FEAT_BF16", 68) \
  X("sme2",    __ARM_FEATURE_SME2,                   2, 37, "hw.optional.arm.FEAT_SME2", 71) \
  X("lse",     __ARM_FEATURE_ATOMICS,                1, 8, "hw.optional.arm.FEAT_LSE", 34) \
  X("rdm",     __ARM_FEATURE_QRDMX,                  1, 12, "hw.optional.arm.FEAT_RDM", 43) \
  X("sha3",    __ARM_FEATURE_SHA3,                   1, 17, "hw.optional.arm.FEAT_SHA3", 64) \
  X("sve",     __ARM_FEATURE_SVE,                    1, 22, nullptr, 46) \
  X("sve2",    __ARM_FEATURE_SVE2,                   2, 1, nullptr, 47) \
  X("rcpc",    __ARM_FEATURE_RCPC,                   1, 15, "hw.optional.arm.FEAT_LRCPC", 45) \
  X("fcma",    __ARM_FEATURE_COMPLEX,                1, 14, "hw.optional.arm.FEAT_FCMA", 44) \
  X("cssc",    __ARM_FEATURE_CSSC,                   2, 34, "hw.optional.arm.FEAT_CSSC") \
  X("mops",    __ARM_FEATURE_MOPS,                   2, 43)
#else
#define LATHE_DETAIL_FEATURES(X) \
  X("neon",  __ARM_NEON,         1, 12) \
  X("vfpv4", __ARM_FEATURE_FMA,  1, 16) \
  X("idiv",  __ARM_FEATURE_IDIV, 1, 17)
#endif
// clang-format on

#else

namespace lathe::detail {

struct FeaturePlace {};
inline bool is_offered(const FeaturePlace& /*place*/) { return false; }

}  // namespace lathe::detail

#define LATHE_DETAIL_FEATURES(X)

#endif

namespace lathe::detail {

struct KnownFeature {
  std::string_view name;
  FeaturePlace place;
};

#define LATHE_DETAIL_ONE(...) +1  // NOLINT(bugprone-macro-parentheses)
#define LATHE_DETAIL_KNOWN(name, macro, ...) KnownFeature{name, LATHE_DETAIL_PLACE(__VA_ARGS__)},
inline constexpr std::array<KnownFeature, 0 LATHE_DETAIL_FEATURES(LATHE_DETAIL_ONE)> known_features{
    LATHE_DETAIL_FEATURES(LATHE_DETAIL_KNOWN)};

// A feature's macro is a number if it is defined, and stays its own name if not.
#define LATHE_DETAIL_TEXT(macro) #macro
#define LATHE_DETAIL_BUILT(name, macro, ...) LATHE_DETAIL_TEXT(macro)[0] != '_',

constexpr std::uint64_t built_bits = [] {
  std::uint64_t bits = 0;
  for (unsigned i = 0; const bool built : std::initializer_list<bool>{LATHE_DETAIL_FEATURES(LATHE_DETAIL_BUILT)})
    bits |= std::uint64_t{built} << i++;
  return bits;
}();

}  // namespace lathe::detail
