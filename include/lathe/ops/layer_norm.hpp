#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "lathe/ops/normalization.hpp"

namespace lathe {

struct LayerNormParams {
  /// At least one. Values that differ along these alone share a mean and a variance.
  Axes axes = Axis::c;
  /// Added to the variance, in real units. Even with 0, a constant set gives beta.
  float epsilon = 1e-5F;
  Activation activation{};
};

namespace detail {

template <>
inline constexpr std::string_view norm_name<LayerNormParams> = "LayerNorm";

/// A layer norm's gamma or beta, copied into the operator's layout. A plain list would not say how it runs over several
/// axes, so there it must be a view.
template <class Layout>
struct LayerFactors {
  std::vector<float> values;
  std::optional<Shape<NHWC>> shape;  ///< Of a view.

  LayerFactors() = default;

  template <std::convertible_to<std::span<const float>> List>
  LayerFactors(const List& list) {
    const std::span<const float> all = list;
    values.assign(all.begin(), all.end());
  }

  template <OneOf<F32, const F32> T, class From>
  LayerFactors(const View<T, From>& view) : shape(to_layout<NHWC>(view.shape())) {
    for_each_position(to_layout<Layout>(*shape), [&](const Position& p) { values.push_back(view[p]); });
  }

  Shape<NHWC> read_shape(Check& check, std::string_view name, Axes axes) const {
    if (values.size() <= 1) return {};
    Shape<NHWC> result = shape.value_or(Shape<NHWC>{});
    for (const Axis axis : NHWC::order) {
      if (!shape && axes == axis) result[axis] = std::ssize(values);
      check.that(result[axis] == 1 || axes.contains(axis), name, " must have the size 1 along ", name_of(axis),
                 ", which is not normalised, got ", result[axis]);
    }
    check.that(result.size() > 1, "over several axes ", name, " must be a view, which has a shape, got a list of ",
               values.size());
    return result;
  }
};

template <class Layout>
NormLayer read_norm(Check& check, const LayerNormParams& params, const LayerFactors<Layout>& gamma,
                    const LayerFactors<Layout>& beta) {
  check.axes(params.axes);
  const Shape<NHWC> of_gamma = gamma.read_shape(check, "gamma", params.axes);
  const Shape<NHWC> of_beta = beta.read_shape(check, "beta", params.axes);
  check.that(of_gamma.size() == 1 || of_beta.size() == 1 || of_gamma == of_beta, "beta must have the shape ",
             InOrder<Shape<NHWC>>{of_gamma, Layout::order}, " as gamma does, or one element or none, got ",
             InOrder<Shape<NHWC>>{of_beta, Layout::order});
  const Shape<NHWC> shape = of_gamma.size() > 1 ? of_gamma : of_beta;
  const auto count = static_cast<std::size_t>(shape.size());
  return {{.axes = params.axes, .factors = shape},
          spread_factors(gamma.values, count, 1),
          spread_factors(beta.values, count, 0)};
}

template <class Layout>
struct FactorsFor<LayerNormParams, Layout> {
  using Type = LayerFactors<Layout>;
};

}  // namespace detail

/// y = activation(gamma (x - mean) / sqrt(variance + epsilon) + beta), with the mean and the population variance over
/// the named axes. Gamma and beta are each none, one value, a span along the one named axis, or a host view of `F32` in
/// either layout whose sizes are the input's or 1 along the named axes, and 1 along the others.
template <ComputeType T, LayoutType Layout, BackendType Backend>
class LayerNorm : public detail::AffineNormalization<T, Layout, Backend, LayerNormParams> {
  using Base = detail::AffineNormalization<T, Layout, Backend, LayerNormParams>;

 public:
  using Base::Base;
};

}  // namespace lathe

#define LATHE_INSTANCE_layer_norm(T, L, B) class lathe::detail::Normalization<T, L, B, lathe::LayerNormParams>
