#pragma once

#include "lathe/ops/convert.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

template <class To, class From, class Layout>
auto conversion(const ConvertParams& params, const View<const From, Layout>& x, const Quantization& output) {
  return [=](const Position& p) -> Expected {
    if constexpr (FloatType<From> && QuantizedType<To>) {
      return {widen(quantize<To>(x[p], output, params.quantize_ties))};
    } else if constexpr (QuantizedType<From> && FloatType<To>) {
      return exactly<To>(widen(dequantize(x[p], x.quantization())));
    } else if constexpr (QuantizedType<From>) {
      return selected<To>(widen(x[p]), x.quantization(), output);
    } else {
      return exactly<To>(widen(x[p]));
    }
  };
}

}  // namespace oracle

template <class From, class FromLayout, class To, class ToLayout>
struct ConvertImpl<From, FromLayout, To, ToLayout, Reference> {
  static void run(Reference& /*backend*/, const ConvertParams& params, const View<const From, FromLayout>& x,
                  const View<To, ToLayout>& y) {
    oracle::fill(y, oracle::conversion<To>(params, x, y.quantization()));
  }
};

}  // namespace detail

namespace reference {

template <detail::InputOn<Reference> X, detail::Described Y>
Definition definition(const ConvertParams& params, const X& x, const Y& y) {
  const detail::FloatScope scope;
  detail::require(validate(params, x, y));
  return detail::oracle::define(
      y, detail::oracle::conversion<detail::TypeOf<Y>>(params, x.const_view(), detail::describe(y).quantization));
}

}  // namespace reference
}  // namespace lathe
