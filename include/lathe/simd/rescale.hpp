// `detail::rescale` on vectors.
#pragma once

#include <cstdint>
#include <type_traits>

#include "lathe/simd/memory.hpp"
#include "lathe/simd/portable/rescale.hpp"

#if defined(LATHE_SIMD_X86) && LATHE_VECTOR_BITS > 128
#include "lathe/simd/x86/float_rescale.hpp"
#include "lathe/simd/x86/rescale.hpp"
#elif defined(LATHE_SIMD_NEON)
#include "lathe/simd/neon/rescale.hpp"
#endif

namespace lathe::detail::inline LATHE_ISA::simd {

inline constexpr bool has_saturating_rescaler =
    simd::SaturatingRescaler::exponents.lower <= simd::SaturatingRescaler::exponents.upper;

/// Bytes from four of a rescaler's results. One that has a `narrow` keeps those in a form of its own.
template <class Rescaler, Byte Element>
LATHE_INLINE Vec<Element> narrow_rescaled(const Array<Ints, 4>& v, Shorts zero_point) {
  if constexpr (requires { Rescaler::template narrow<Element>(v, zero_point); }) {
    return Rescaler::template narrow<Element>(v, zero_point);
  } else {
    return simd::narrow<Element>(v, zero_point);
  }
}

/// Calls `use(std::type_identity<R>{})` with the cheapest rescaler that is exact for these exponents, once its results
/// are clamped to a byte. A caller that `may_rectify` tells whether its clamp makes all negative results alike.
template <bool may_rectify = false, class Use>
void with_rescaler(Bounds<std::int32_t> exponents, const Use& use, bool rectified = false) {
  constexpr auto cheap = simd::SaturatingRescaler::exponents;
  if constexpr (has_saturating_rescaler) {
    if (exponents.lower >= cheap.lower && exponents.upper <= cheap.upper)
      return use(std::type_identity<simd::SaturatingRescaler>{});
  }
  if constexpr (cheap.lower > -31) {
    if constexpr (may_rectify) {
      if (exponents.upper < 0 && rectified) return use(std::type_identity<simd::Rescaler<Rescaling::rectified>>{});
    }
    if (exponents.upper < 0) return use(std::type_identity<simd::Rescaler<Rescaling::shrinking>>{});
  }
  use(std::type_identity<simd::Rescaler<Rescaling::any>>{});
}

}  // namespace lathe::detail::inline LATHE_ISA::simd
