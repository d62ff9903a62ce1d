#pragma once

#include <limits>

#include "lathe/core/types.hpp"
#include "lathe/simd/arithmetic.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// What the caller can promise a `Rescaler`, each step saving instructions.
enum class Rescaling : std::uint8_t {
  any,
  shrinking,  ///< Every exponent is negative, as it is in nearly all real layers.
  rectified,  ///< That, and a negative result may be any number up to 0, because a clamp follows.
};

namespace portable {

template <bool may_grow>
class TwoStepRescaler {
 public:
  LATHE_INLINE TwoStepRescaler(Ints mantissa, Ints exponent)
      : mantissa_(mantissa),
        left_(xsimd::max(exponent, Ints(0))),
        right_(left_ - exponent),
        fraction_(~simd::shift_left(Ints(-1), right_)) {}

  LATHE_INLINE Ints operator()(Ints x) const {
    if constexpr (may_grow) {
      const Ints shifted = simd::shift_left(x, left_);
      const Ints limit = (x >> 31) ^ Ints(std::numeric_limits<std::int32_t>::max());
      x = simd::select(simd::shift_right(shifted, left_) == x, shifted, limit);
    }
    const Ints high = simd::multiply_high(x, mantissa_);
    const Ints threshold = (fraction_ >> 1) - (high >> 31);  // One higher for negative numbers, whose ties round down.
    return simd::shift_right(high, right_) - ((threshold - (high & fraction_)) >> 31);
  }

 private:
  Ints mantissa_, left_, right_, fraction_;
};

/// Multiplies each lane by its own `Multiplier`. This form has no use for `rectified`, and so no second copy of a
/// kernel.
template <Rescaling promise>
using Rescaler = TwoStepRescaler<promise == Rescaling::any>;

/// Where there is a cheaper way for results that are clamped to a byte, it has this name, and says for which
/// `exponents`.
struct SaturatingRescaler {
  static constexpr Bounds<std::int32_t> exponents{0, -1};
  static constexpr std::int32_t largest_at_any_shift = 0;
};

}  // namespace portable
}  // namespace lathe::detail::inline LATHE_ISA::simd
