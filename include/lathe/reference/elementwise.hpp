#pragma once

#include <cstdint>

#include "lathe/ops/elementwise.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

// Not by value: gcc 13 lets a second call see what the first did to such an argument.
template <class T, class Layout>
typename T::storage broadcast(const View<const T, Layout>& x, const Position& p) {
  Position source;
  for (const Axis axis : Layout::order) source[axis] = x.shape()[axis] == 1 ? 0 : p[axis];
  return x[source];
}

/// A sum of two floats is correctly rounded even by way of a wider type, so the result is exact.
template <FloatType T, class Layout>
auto addition(const ElementwiseParams& params, const View<const T, Layout>& a, const View<const T, Layout>& b,
              const Quantization& /*output*/) {
  return [=](const Position& p) {
    return exactly<T>(evaluate(params.activation, widen(broadcast(a, p)) + widen(broadcast(b, p))));
  };
}

template <QuantizedType T, class Layout>
auto addition(const ElementwiseParams& params, const View<const T, Layout>& a, const View<const T, Layout>& b,
              const Quantization& output) {
  const AddMultipliers multipliers = AddMultipliers::from(a.quantization(), b.quantization(), output);
  const Bounds<std::int32_t> limits = stored_bounds<T>(params.activation, output);
  return [=](const Position& p) {
    const auto term = [&](const View<const T, Layout>& x, Multiplier multiplier) {
      return rescale((broadcast(x, p) - x.quantization().zero_point) * (1 << AddMultipliers::shift), multiplier);
    };
    return stored(rescale(term(a, multipliers.a) + term(b, multipliers.b), multipliers.output), output, limits);
  };
}

}  // namespace oracle

template <class T, class Layout>
struct AddImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, const ElementwiseParams& params, const View<const T, Layout>& a,
                  const View<const T, Layout>& b, const View<T, Layout>& y) {
    oracle::fill(y, oracle::addition(params, a, b, y.quantization()));
  }
};

}  // namespace detail

namespace reference {

/// Of `add`.
template <detail::ComputeInputOn<Reference> A, detail::InputLike<A, Reference> B, detail::DescribedLike<A> Y>
Definition definition(const ElementwiseParams& params, const A& a, const B& b, const Y& y) {
  detail::require(validate(params, a, b, y));
  return detail::oracle::define(
      y, detail::oracle::addition(params, a.const_view(), b.const_view(), detail::describe(y).quantization));
}

}  // namespace reference
}  // namespace lathe
