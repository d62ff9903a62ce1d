#pragma once

#include "lathe/simd/portable/rescale.hpp"
#include "lathe/simd/x86/intrinsics.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

namespace x86 {

/// With a right shift s >= 1, both roundings fold into one: (x m + 2^30 + 2^(30 + s) - (x < 0) 2^31) >> (31 + s).
template <Rescaling promise>
class Rescaler {
 public:
  LATHE_INLINE Rescaler(Ints mantissa, Ints exponent)
      : mantissa_{mantissa, x86::odd_to_even(mantissa)},
        rounding_{rounding(exponent), rounding(x86::odd_to_even(exponent))},
        shift_(~exponent) {}

  LATHE_INLINE Ints operator()(Ints x) const {
    const auto product = [&](Ints factor, int parity) -> Ints {
      const Ints sum = LATHE_MM(add_epi64)(LATHE_MM(mul_epi32)(factor, mantissa_[parity]), rounding_[parity]);
      if constexpr (promise == Rescaling::rectified) return sum;
      return LATHE_MM(sub_epi64)(sum, factor & wide(std::int64_t{1} << 31));
    };
    return simd::shift_right(x86::high_halves(product(x, 0), product(x86::odd_to_even(x), 1)), shift_);
  }

 private:
  LATHE_INLINE static Ints wide(std::int64_t value) { return simd::cast<std::int32_t>(Vec<std::int64_t>(value)); }

  LATHE_INLINE static Ints rounding(Ints exponent) {
    return wide(1 << 30) | Ints(LATHE_MM(sllv_epi64)(wide(1 << 30), -exponent & wide(0xffffffff)));
  }

  Array<Ints, 2> mantissa_, rounding_;  // For the even lanes and the odd ones.
  Ints shift_;                          // s - 1: what is left after taking the high half.
};

}  // namespace x86

template <Rescaling promise>
using Rescaler = std::conditional_t<promise == Rescaling::any, portable::Rescaler<promise>, x86::Rescaler<promise>>;

}  // namespace lathe::detail::inline LATHE_ISA::simd
