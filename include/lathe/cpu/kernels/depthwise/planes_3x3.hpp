// The commonest depthwise layers in NCHW, on floats. Their weights fit in registers, so they need not make the copy
// that nchw.hpp makes, which costs as much as nine taps.
#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/base/strips_3x3.hpp"
#include "lathe/cpu/kernels/depthwise/filter.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <FloatType T>
class Depthwise3x3 {
 public:
  using Filter = DepthwiseFilter<T, NCHW, simd::FloatTaps>;

  static bool suits(const Filter& filter, const ConvArguments<T>& call) {
    return Strips::suits(call.window) && filter.epilogue.only_clamps() && call.residual.data == nullptr;
  }

  static void run(Launch& launch, const Filter& filter, const ConvArguments<T>& call) {
    const float* const weights = filter.reserve(launch, {});
    const auto kernel = call.window.w.stride == 1 ? convolve<1> : convolve<2>;
    Strips::for_each_band(launch, call.window, call.batch, filter.channels,
                          [&](std::int64_t n, std::int64_t c, Range rows) {
                            kernel({call.y.at({.n = n, .c = c}), call.y.strides.h},
                                   {call.x.at({.n = n, .c = c / filter.multiplier}), call.x.strides.h}, call.window,
                                   rows, filter.epilogue, weights, c);
                          });
  }

 private:
  using Element = typename T::storage;
  using Strips = Strips3x3<Element>;
  using Floats = simd::Floats;

  struct Rule {
    Floats start, lower, upper;
    simd::Array<Floats, 9> weights;  ///< [kx][ky]
    bool clamps;

    LATHE_INLINE Floats add(Floats sum, const Cells3& cells, int ky) const {
      simd::unroll<3>([&](int kx) { sum = simd::fma(cells[kx], weights[kx * 3 + ky], sum); });
      return sum;
    }

    LATHE_INLINE static Edge ending(Edge down, Edge /*across*/, int /*column*/) { return down; }

    LATHE_INLINE Floats finish(Floats sum, Edge /*ending*/) const {
      return clamps ? simd::clamp(sum, lower, upper) : sum;
    }
  };

  template <int stride>
  LATHE_KERNEL static void convolve(Strided<Element> y, Strided<const Element> x, const Window& window, Range rows,
                                    const Epilogue<T>& epilogue, const float* weights, std::int64_t channel) {
    const Bounds<float>* const clamp = epilogue.clamp();
    const Bounds<float> bounds = clamp != nullptr ? *clamp : Bounds<float>{};
    Rule rule{Floats(epilogue.bias()[channel]), Floats(bounds.lower), Floats(bounds.upper), {}, clamp != nullptr};
    simd::unroll<9>([&](int i) { rule.weights[i] = Floats(weights[9 * channel + i]); });
    Strips::template walk<stride>(y, x, window, rows, rule);
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
