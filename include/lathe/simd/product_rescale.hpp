// The rescaling of a product of two bytes, which can be done in floats.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/simd/rescale.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// A `Rescaler` for numbers under 2^17 in size, a negative exponent, and a mantissa that fits a float.
class ProductRescaler {
 public:
#if defined(LATHE_SIMD_X86) && defined(__FMA__)
  // Next to 1.5 * 2^23 a float's last place is 1, so the multiply-add does the first rounding, and its addend brings
  // what the shift needs for the second. It takes ties to even, not up, but the shift can tell only where the even
  // number is the upper one. After a shift of 18 all results are 0.
  LATHE_INLINE ProductRescaler(std::int32_t mantissa, std::int32_t exponent)
      : factor_(static_cast<float>(mantissa) * 0x1p-31F),
        shift_(std::min(-exponent, 18)),
        addend_(origin + (1 << (std::min(-exponent, 18) - 1))) {}

  LATHE_INLINE Ints operator()(Ints x) const {
    const Floats sum = simd::fma(xsimd::to_float(x), factor_, simd::cast<float>(addend_ + (x >> 31)));
    return simd::shift_right(simd::cast<std::int32_t>(sum) - Ints(origin), shift_);
  }

 private:
  static constexpr std::int32_t origin = 0x4b400000;

  Floats factor_;
  Ints shift_, addend_;
#else
  LATHE_INLINE ProductRescaler(std::int32_t mantissa, std::int32_t exponent)
      : rescale_(Ints(mantissa), Ints(exponent)) {}

  LATHE_INLINE Ints operator()(Ints x) const { return rescale_(x); }

 private:
  simd::Rescaler<Rescaling::shrinking> rescale_;
#endif
};

}  // namespace lathe::detail::inline LATHE_ISA::simd
