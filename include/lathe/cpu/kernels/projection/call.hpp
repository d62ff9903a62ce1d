// One call of a `Projection`, whose pixels are the rows of a product.
#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/base/activation.hpp"
#include "lathe/ops/projection.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T>
struct ProjectionCall {
  using Element = typename T::storage;

  const ProjectionParams& params;
  const float* bias;  ///< A vector may overhang it.
  const View<const T, NHWC>& x;
  const View<const T, NHWC>* residual;
  const View<T, NHWC>& y;

  std::int64_t rows() const { return y.shape().size() / y.shape().c; }
  const Element* input(std::int64_t row) const { return x.data(pixel(row)); }

  /// Adds the bias and the residual, activates and stores.
  LATHE_KERNEL void finish(Range some, Range columns, Strided<float> sums) const {
    const bool plain = params.activation == Activation::none();
    Position p = pixel(some.begin);
    p.c = columns.begin;
    for (std::int64_t row = 0; row < some.size(); ++row) {
      const Element* const added = residual != nullptr ? residual->data(p) : nullptr;
      const auto result = [offsets = bias + columns.begin, added, own = sums[row]](std::int64_t i, auto lanes)
                              LATHE_INLINE_BODY {
                                const simd::Floats sum = simd::load<float>(own + i) + simd::load<float>(offsets + i);
                                return added != nullptr ? sum + simd::load<float>(added + i, lanes) : sum;
                              };
      if (plain) {
        write_row(y.data(p), columns.size(), result);
      } else {
        write_row(sums[row], columns.size(), result);
        activate_row(y.data(p), sums[row], columns.size(), params.activation);
      }
      if (++p.w == y.shape().w)
        p = {p.h + 1 == y.shape().h ? p.n + 1 : p.n, p.h + 1 == y.shape().h ? 0 : p.h + 1, 0, p.c};
    }
  }

 private:
  Position pixel(std::int64_t row) const {
    const Shape<NHWC>& shape = y.shape();
    return {row / shape.w / shape.h, row / shape.w % shape.h, row % shape.w};
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
