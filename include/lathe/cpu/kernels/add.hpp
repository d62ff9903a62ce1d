// Sums of contiguous elements.
#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/rows.hpp"
#include "lathe/ops/elementwise.hpp"
#include "lathe/simd/rescale.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Element>
struct FloatAdder {
  Activation activation;

  LATHE_KERNEL void operator()(Element* y, std::int64_t count, const Element* a, const Element* b) const {
    const simd::Floats lower(activation.lower());
    const simd::Floats upper(activation.upper());
    write_row(y, count, [&](std::int64_t i, auto lanes) {
      return simd::clamp(simd::load<float>(a + i, lanes) + simd::load<float>(b + i, lanes), lower, upper);
    });
  }
};

/// The input with the larger scale comes first. Its multiplier is 1/2, so a shift stands in for one rescaling of three.
template <class Element>
struct ByteAdder {
  std::int32_t coarse_zero_point, fine_zero_point, output_zero_point;
  Multiplier fine, output;
  Bounds<std::int32_t> bounds;

  void operator()(Element* y, std::int64_t count, const Element* coarse_row, const Element* fine_row) const {
    if (output.exponent < 0) return add<simd::Rescaling::shrinking>(y, count, coarse_row, fine_row);
    add<simd::Rescaling::any>(y, count, coarse_row, fine_row);
  }

 private:
  template <simd::Rescaling promise>
  LATHE_KERNEL void add(Element* y, std::int64_t count, const Element* coarse_row, const Element* fine_row) const {
    using simd::Ints;
    // The exponent 0 comes with the factor 1/2 or 0. Both are exact, so twice the input may take half of either.
    const int extra = fine.exponent == 0 ? 1 : 0;
    const Ints fine_shift(AddMultipliers::shift + extra);
    const simd::Rescaler<simd::Rescaling::shrinking> to_common(Ints(fine.mantissa), Ints(fine.exponent - extra));
    const simd::Rescaler<promise> to_output(Ints(output.mantissa), Ints(output.exponent));
    const Ints coarse_zero(coarse_zero_point);
    const Ints fine_zero(fine_zero_point);
    const Ints lower(bounds.lower - output_zero_point);
    const Ints upper(bounds.upper - output_zero_point);
    const auto sum = [&](std::int64_t i, auto lanes) {
      const Ints a = (simd::load<std::int32_t>(coarse_row + i, lanes) - coarse_zero) << (AddMultipliers::shift - 1);
      const Ints b = simd::shift_left(simd::load<std::int32_t>(fine_row + i, lanes) - fine_zero, fine_shift);
      return xsimd::min(xsimd::max(to_output(a + to_common(b)), lower), upper);
    };
    write_row(y, count, sum, output_zero_point);
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
