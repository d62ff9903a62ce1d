#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/core/rescale.hpp"
#include "lathe/simd/arithmetic.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// `rescale_once` on vectors, as far as 8 bits can tell: a result over 512 in size may be any other that is.
class RescaleOnce {
 public:
  RescaleOnce() = default;

  // A factor of 1/2 or more is brought under it by shifting the input instead, which is first cut so that it fits.
  explicit RescaleOnce(Multiplier multiplier)
      : mantissa_(multiplier.mantissa),
        limit_(multiplier.exponent < 0 ? std::numeric_limits<std::int32_t>::max() : 1024),
        left_(std::clamp(multiplier.exponent + 1, 0, 12)),
        right_(std::max(-multiplier.exponent - 1, 0)) {}

  LATHE_INLINE simd::Ints operator()(simd::Ints x) const {
    using Words = simd::Vec<std::uint32_t>;
    const simd::Ints magnitude = simd::shift_left(xsimd::min(xsimd::abs(x), simd::Ints(limit_)), simd::Ints(left_));
    // `multiply_high` has rounded up where bit 30 of the product is set. Undo that, or there would be two roundings.
    const Words low = simd::cast<std::uint32_t>(magnitude) * simd::cast<std::uint32_t>(simd::Ints(mantissa_));
    const simd::Ints floor =
        simd::multiply_high(magnitude, simd::Ints(mantissa_)) + (simd::cast<std::int32_t>(low + low) >> 31);
    const simd::Ints rounded = (simd::shift_right(floor, simd::Ints(right_)) + 1) >> 1;
    const simd::Ints sign = x >> 31;
    return (rounded ^ sign) - sign;
  }

 private:
  std::int32_t mantissa_ = 0, limit_ = 0, left_ = 0, right_ = 0;
};

/// `divide_away` on sums of `count` bytes.
///
/// The reciprocal is raised by 8 u, more than the roundings can take back, so a tie goes away from zero. Any other
/// quotient is at least 1 / 2 count from a tie, which 256 * 12 u cannot cross while the count is under 2730.
class DivideAway {
 public:
  static constexpr std::int64_t most = 2048;

  explicit DivideAway(std::int64_t count) : factor_((1 + 0x1p-21F) / static_cast<float>(count)) {}

  LATHE_INLINE simd::Ints operator()(simd::Ints sum) const {
    return simd::round_to_int(xsimd::to_float(sum) * simd::Floats(factor_));
  }

 private:
  float factor_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
