#pragma once

#include "lathe/ops/activate.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

template <class T, class Layout>
auto activated(const Activation& activation, const View<const T, Layout>& x, const Quantization& output) {
  return [=](const Position& p) {
    if constexpr (QuantizedType<T>) {
      return Expected{widen(activate_stored(activation, x[p], x.quantization(), output, stored_range<T>))};
    } else {
      static_cast<void>(output);
      if (activation.is_clamp()) return exactly<T>(evaluate(activation, widen(x[p])));
      return roughly<T>(widen(x[p]), 0, activation);
    }
  };
}

}  // namespace oracle

template <class T, class Layout>
struct ActivateImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, const Activation& activation, const View<const T, Layout>& x,
                  const View<T, Layout>& y) {
    oracle::fill(y, oracle::activated(activation, x, y.quantization()));
  }
};

}  // namespace detail

namespace reference {

template <detail::ComputeInputOn<Reference> X, detail::DescribedLike<X> Y>
Definition definition(const ActivateParams& params, const X& x, const Y& y) {
  const detail::FloatScope scope;
  detail::require(validate(params, x, y));
  return detail::oracle::define(
      y, detail::oracle::activated(params.activation, x.const_view(), detail::describe(y).quantization));
}

}  // namespace reference
}  // namespace lathe
