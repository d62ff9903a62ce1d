// Arithmetic on halves as they are, where the CPU has it.
//
// A float has over twice a half's digits, so a sum or a product of halves that is rounded to a float and then to a half
// is the one that is rounded once. These instructions thus give the results of the F32 kernels, without conversions.
#pragma once

#include <bit>
#include <cstdint>

#include "lathe/core/half.hpp"
#include "lathe/simd/prefetch.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

#if defined(LATHE_SIMD_X86) && defined(__AVX512FP16__)
inline constexpr bool has_half_arithmetic = true;
using NativeHalf = _Float16;
#elif defined(LATHE_SIMD_NEON) && defined(__aarch64__) && defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
inline constexpr bool has_half_arithmetic = true;
using NativeHalf = __fp16;
#else
inline constexpr bool has_half_arithmetic = false;
using NativeHalf = std::int16_t;  // Only so that the code in discarded branches compiles.
#endif

/// It has the compiler's own operators: arithmetic, comparisons and `?:`.
using Halves = NativeHalf __attribute__((vector_size(vector_bytes)));

/// Rounding keeps the order of numbers, so it may come before the clamp if the bounds are rounded too.
class HalfClamp {
 public:
  LATHE_INLINE HalfClamp(float lower, float upper) : lower_(all(lower)), upper_(all(upper)) {}

  /// NaN if `v` is.
  LATHE_INLINE Halves operator()(Halves v) const {
    v = v < lower_ ? lower_ : v;
    return v > upper_ ? upper_ : v;
  }

 private:
  LATHE_INLINE static Halves all(float value) {
    return reinterpret_cast<Halves>(Shorts(std::bit_cast<std::int16_t>(Half(value))).data);
  }

  Halves lower_, upper_;
};

/// The next vector of a row that is read from end to end.
LATHE_INLINE Halves next_halves(const Half* source) {
  simd::expect_loads(source);
  return reinterpret_cast<Halves>(simd::load_bits<std::int16_t>(source).data);
}

/// The same for one that is written.
LATHE_INLINE void append_halves(Half* destination, Halves v) {
  simd::expect_stores(destination);
  simd::store_bits(destination, Shorts(reinterpret_cast<Shorts::register_type>(v)));
}

}  // namespace lathe::detail::inline LATHE_ISA::simd
