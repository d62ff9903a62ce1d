// The inner products of GEMM and of depthwise convolution. portable/dot.hpp describes both kinds.
#pragma once

#include <type_traits>

#include "lathe/core/types.hpp"
#include "lathe/simd/portable/dot.hpp"

#if defined(LATHE_SIMD_X86)
#include "lathe/simd/x86/dot.hpp"
#elif defined(LATHE_SIMD_NEON)
#include "lathe/simd/neon/dot.hpp"
#include "lathe/simd/neon/half_dot.hpp"
#endif

namespace lathe::detail::inline LATHE_ISA::simd {

template <ComputeType T>
using DotFor = std::conditional_t<FloatType<T>, simd::FloatDot, simd::IntegerDot>;

/// Whether `HalfDot` and `HalfTaps` exist, and serve this type.
template <ComputeType T>
inline constexpr bool has_half_sums = std::is_same_v<T, F16> && !std::is_void_v<simd::HalfDot>;

template <ComputeType T>
using TapsFor = std::conditional_t<FloatType<T>, simd::FloatTaps, simd::IntegerTaps>;

/// Whether a register of sums holds halves. In memory they are floats all the same.
template <class Sums>
inline constexpr bool are_half_sums = Sums::size > lanes<float>;

template <class Sums, class Sum, class Count = Whole>
LATHE_INLINE Sums load_sums(const Sum* sums, [[maybe_unused]] Count count = {}) {
  if constexpr (are_half_sums<Sums>) {
    return {simd::load<float>(sums), simd::load<float>(sums + lanes<float>)};
  } else {
    return simd::load<Sum>(sums, count);
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::simd
