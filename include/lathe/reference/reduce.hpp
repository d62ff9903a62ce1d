#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>

#include "lathe/ops/reduce.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

/// The elements that are reduced to the output at `p`.
template <class T, class Layout>
View<const T, Layout> reduced_part(const View<const T, Layout>& x, Axes axes, const Position& p) {
  Shape<Layout> shape;
  for (const Axis axis : Layout::order) shape[axis] = axes.contains(axis) ? x.shape()[axis] : 1;
  return {Unchecked{}, x.data(p), shape, x.strides(), x.quantization()};
}

/// Calls `visit(double)` for each element, in memory order.
template <class T, class Layout, class Visit>
void for_each_value(const View<const T, Layout>& x, const Visit& visit) {
  for_each_position(x.shape(), [&](const Position& p) { visit(widen(x[p])); });
}

template <class T, class Layout>
Extreme extreme(const View<const T, Layout>& x, bool greatest) {
  Extreme best{greatest};
  std::int64_t index = 0;
  for_each_value(x, [&](double value) { best.add(value, index++); });
  return best;
}

template <class Out, FloatType T, class Layout>
Expected accumulate(Reduce kind, const View<const T, Layout>& x, const Quantization& /*output*/) {
  const double count = widen(x.shape().size());
  if (kind == Reduce::product) {
    double product = 1;
    for_each_value(x, [&](double value) { product *= value; });
    return roughly<T>(product, std::expm1(count * u) * std::fabs(product));
  }
  double sum = 0;
  double magnitude = 0;
  for_each_value(x, [&](double value) {
    const double term = kind == Reduce::sum_of_squares ? value * value : value;
    sum += term;
    magnitude += std::fabs(term);
  });
  const double divisor = kind == Reduce::mean ? count : 1;
  return roughly<T>(sum / divisor, sum_error * magnitude / divisor);
}

template <class Out, QuantizedType T, class Layout>
Expected accumulate(Reduce kind, const View<const T, Layout>& x, const Quantization& output) {
  const Quantization& input = x.quantization();
  const bool squares = kind == Reduce::sum_of_squares;
  std::int64_t sum = 0;
  for_each_value(x, [&](double value) {
    const std::int64_t steps = static_cast<std::int64_t>(value) - input.zero_point;
    sum += squares ? steps * steps : steps;
  });
  if (std::same_as<Out, S32>) return {widen(saturate<S32>(sum))};
  if (kind == Reduce::mean) {
    const std::int64_t count = x.shape().size();
    return {widen(quantized_mean<T>(sum + count * input.zero_point, count, input, output))};
  }
  const Multiplier multiplier = squares ? square_multiplier(input, output) : mean_multiplier(input, output);
  return stored(rescale_once(sum, multiplier), output, stored_range<T>);
}

template <class Out, class T, class Layout>
auto reduction(const ReduceParams& params, const View<const T, Layout>& x, const Quantization& output) {
  return [=](const Position& p) {
    const View<const T, Layout> part = reduced_part(x, params.axes, p);
    if (params.kind != Reduce::min && params.kind != Reduce::max) return accumulate<Out>(params.kind, part, output);
    return selected<T>(extreme(part, params.kind == Reduce::max).value, x.quantization(), output);
  };
}

}  // namespace oracle

template <class T, class Out, class Layout>
struct ReduceImpl<T, Out, Layout, Reference> {
  static void run(Reference& /*backend*/, const ReduceParams& params, const View<const T, Layout>& x,
                  const View<Out, Layout>& y) {
    oracle::fill(y, oracle::reduction<Out>(params, x, y.quantization()));
  }
};

}  // namespace detail

namespace reference {

template <detail::ComputeInputOn<Reference> X, detail::Described Y>
Definition definition(const ReduceParams& params, const X& x, const Y& y) {
  const detail::FloatScope scope;
  detail::require(validate(params, x, y));
  return detail::oracle::define(
      y, detail::oracle::reduction<detail::TypeOf<Y>>(params, x.const_view(), detail::describe(y).quantization));
}

}  // namespace reference
}  // namespace lathe
