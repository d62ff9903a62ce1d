#pragma once

#include <cmath>

#include "lathe/ops/unary.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

template <class T, class Layout>
auto unary_function(Unary kind, const View<const T, Layout>& x, const Quantization& output) {
  return [=](const Position& p) {
    if constexpr (QuantizedType<T>) {
      return Expected{widen(unary_stored(kind, x[p], x.quantization(), output, stored_range<T>))};
    } else {
      static_cast<void>(output);
      const double value = evaluate(kind, widen(x[p]));
      if (kind <= Unary::sign || !std::isfinite(value)) return Expected{value};
      const double near_a_root = kind == Unary::sin || kind == Unary::cos ? 1e-9 : 0;
      return roughly<T>(value, 4 * spacing<float>(std::fabs(value)) + near_a_root);
    }
  };
}

}  // namespace oracle

template <class T, class Layout>
struct UnaryImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, Unary kind, const View<const T, Layout>& x, const View<T, Layout>& y) {
    oracle::fill(y, oracle::unary_function(kind, x, y.quantization()));
  }
};

}  // namespace detail

namespace reference {

template <detail::ComputeInputOn<Reference> X, detail::DescribedLike<X> Y>
Definition definition(const UnaryParams& params, const X& x, const Y& y) {
  detail::require(validate(params, x, y));
  return detail::oracle::define(
      y, detail::oracle::unary_function(params.kind, x.const_view(), detail::describe(y).quantization));
}

}  // namespace reference
}  // namespace lathe
