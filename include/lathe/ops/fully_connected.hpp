#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "lathe/ops/convolution.hpp"

namespace lathe {

struct FullyConnectedParams {
  Activation activation{};
};

namespace detail {

inline Shape<NHWC> fully_connected_shape(Check& check, const ConvSpec& spec, const Shape<NHWC>& input) {
  if (!check.sizes("input", input)) return {};
  if (input.c == spec.input_channels) return {input.n, input.h, input.w, spec.output_channels};
  check.that(input.h * input.w * input.c == spec.input_channels, "input must have ", spec.input_channels,
             " channels, or as many elements an image, got ", input.c, " and ", input.h * input.w * input.c);
  return {input.n, 1, 1, spec.output_channels};
}

inline Validation validate_fully_connected(const ConvSpec& spec, const Operand& x, const Operand& y) {
  Check check(spec.name);
  check.input("input", x);
  check.output("output", y, fully_connected_shape(check, spec, x.shape));
  check.quantized_as("input", x, spec.quantization.input);
  check.quantized_as("output", y, spec.quantization.output);
  check.disjoint("output", y, "input", x);
  return check.result();
}

/// The layer arrives as a 1x1 convolution over `spec.input_channels`. If `x` has fewer channels than that, each of its
/// images is one row, in (h, w, c) order.
///
///     Impl(Backend&, ConvLayer<T>);
///     void run(Backend&, const ViewOn<const T, ...>& x, const ViewOn<T, ...>& y) const;
template <class T, class Layout, class Backend>
class FullyConnectedImpl : MissingInclude<Backend> {};

}  // namespace detail

/// y = activation(filter x + bias), for a filter of `o` rows and K = h * w * i columns.
///
/// An input with K channels is multiplied pixel by pixel, which covers a matrix `Shape<NHWC>{1, 1, rows, K}`. Otherwise
/// each image must have K elements, and is flattened in (h, w, c) order in both layouts, as the filter is in (h, w, i).
template <ComputeType T, LayoutType Layout, BackendType Backend>
class FullyConnected {
 public:
  template <FilterTypeFor<T> W>
  FullyConnected(Backend& backend, const FullyConnectedParams& params, const Filter<W>& filter,
                 std::span<const Bias<T>> bias, const LayerQuantization& quantization)
      : FullyConnected(backend, [&] {
          detail::Check check(name);
          detail::ConvLayer<T> layer = read_layer(check, params, filter, bias, quantization);
          check.enforce();
          return layer;
        }()) {}

  template <FilterTypeFor<T> W>
  FullyConnected(Backend& backend, const FullyConnectedParams& params, const Filter<W>& filter,
                 std::span<const Bias<T>> bias = {})
    requires FloatType<T>
      : FullyConnected(backend, params, filter, bias, {}) {}

  /// Whether the constructor would accept these arguments.
  template <FilterTypeFor<T> W>
  static Validation validate(const FullyConnectedParams& params, const Filter<W>& filter,
                             std::span<const Bias<T>> bias = {}, const LayerQuantization& quantization = {}) {
    detail::Check check(name);
    read_layer(check, params, filter, bias, quantization);
    return check.result();
  }

  /// Whether a call would accept these arguments.
  Validation validate(const detail::DescribedAs<T, Layout> auto& x,
                      const detail::DescribedAs<T, Layout> auto& y) const {
    return detail::validate_fully_connected(spec_, detail::describe(x), detail::describe(y));
  }

  Shape<Layout> output_shape(const Shape<Layout>& input) const {
    detail::Check check(name);
    const Shape<NHWC> shape = detail::fully_connected_shape(check, spec_, to_layout<NHWC>(input));
    check.enforce();
    return to_layout<Layout>(shape);
  }

  template <detail::InputOf<T, Layout, Backend> X, detail::OutputOf<T, Layout, Backend> Y>
  void operator()(Backend& backend, const X& x, Y&& y) const {
    run(backend, x.const_view(), std::forward<Y>(y).view());
  }

 private:
  friend struct detail::Access;
  static constexpr std::string_view name = "FullyConnected";

  template <class W>
  static detail::ConvLayer<T> read_layer(detail::Check& check, const FullyConnectedParams& params,
                                         const Filter<W>& filter, std::span<const Bias<T>> bias,
                                         const LayerQuantization& quantization) {
    const auto rule = filter.per_channel() ? detail::ScaleProduct::exact : detail::ScaleProduct::rounded;
    detail::Weights<T> weights = detail::read_weights<T>(check, filter, bias, params.activation, quantization, rule);
    weights.size = {.o = weights.size.o, .i = weights.depth()};
    const detail::ConvSpec spec{.name = name,
                                .window = {},
                                .input_channels = weights.size.i,
                                .output_channels = weights.size.o,
                                .quantization = quantization,
                                .algorithm = Algorithm::direct,
                                .expected_size = 1};
    return {spec, std::move(weights)};
  }

  // Defined out of line, so that `extern template` keeps the kernels out of a translation unit.
  FullyConnected(Backend& backend, detail::ConvLayer<T>&& layer);
  void run(Backend& backend, const detail::ViewOn<const T, Layout, Backend>& x,
           const detail::ViewOn<T, Layout, Backend>& y) const;

  detail::ConvSpec spec_;
  detail::FullyConnectedImpl<T, Layout, Backend> impl_;
};

template <ComputeType T, LayoutType Layout, BackendType Backend>
FullyConnected<T, Layout, Backend>::FullyConnected(Backend& backend, detail::ConvLayer<T>&& layer)
    : spec_(layer.spec), impl_(backend, std::move(layer)) {}

template <ComputeType T, LayoutType Layout, BackendType Backend>
void FullyConnected<T, Layout, Backend>::run(Backend& backend, const detail::ViewOn<const T, Layout, Backend>& x,
                                             const detail::ViewOn<T, Layout, Backend>& y) const {
  detail::require(validate(x, y));
  if (!y.empty()) impl_.run(backend, x, y);
}

}  // namespace lathe

#define LATHE_INSTANCE_fully_connected(T, L, B) class lathe::FullyConnected<T, L, B>
