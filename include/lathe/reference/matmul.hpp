#pragma once

#include <cmath>
#include <cstdint>

#include "lathe/ops/matmul.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

/// The operands and the positions are those of `as_matrices`.
template <class T>
auto matrix_product(const MatmulParams& params, const View<const T, NHWC>& a, const View<const T, NHWC>& b,
                    const Quantization& output) {
  Multiplier multiplier;
  if constexpr (QuantizedType<T>) multiplier = matmul_multiplier(a.quantization(), b.quantization(), output);
  return [=](const Position& p) {
    const auto at = [&](const View<const T, NHWC>& x, bool transposed, std::int64_t row, std::int64_t column) {
      return widen(x[{p.n, p.h, transposed ? column : row, transposed ? row : column}]) - x.quantization().zero_point;
    };
    const std::int64_t depth = params.transpose_a ? a.shape().w : a.shape().c;
    double sum = 0;
    [[maybe_unused]] double magnitude = 0;
    for (std::int64_t k = 0; k < depth; ++k) {
      const double term = at(a, params.transpose_a, p.w, k) * at(b, params.transpose_b, k, p.c);
      sum += term;
      magnitude += std::fabs(term);
    }
    if constexpr (FloatType<T>) {
      return roughly<T>(sum, product_sum_error(widen(depth)) * magnitude);
    } else {
      return stored(rescale(static_cast<std::int32_t>(sum), multiplier), output, stored_range<T>);
    }
  };
}

}  // namespace oracle

template <class T>
struct MatmulImpl<T, Reference> {
  static void run(Reference& /*backend*/, const MatmulCall<T, Host>& call) {
    oracle::fill(call.y, oracle::matrix_product(call.params, call.a, call.b, call.y.quantization()));
  }
};

}  // namespace detail

namespace reference {

template <detail::ComputeInputOn<Reference> A, detail::InputLike<A, Reference> B, detail::DescribedLike<A> Y>
Definition definition(const MatmulParams& params, const A& a, const B& b, const Y& y) {
  const detail::FloatScope scope;
  detail::require(validate(params, a, b, y));
  const auto element =
      detail::oracle::matrix_product(params, detail::as_matrices(a.const_view()), detail::as_matrices(b.const_view()),
                                     detail::describe(y).quantization);
  return detail::oracle::define(y, [element](const Position& p) {
    const auto [outer, inner, rows, columns] = detail::LayoutOf<A>::order;
    return element({p[outer], p[inner], p[rows], p[columns]});
  });
}

}  // namespace reference
}  // namespace lathe
