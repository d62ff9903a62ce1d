#pragma once

#include <string_view>

#include "lathe/ops/layer_norm.hpp"

namespace lathe {

struct RmsNormParams {
  /// At least one. Values that differ along these alone share a mean square.
  Axes axes = Axis::c;
  /// Added to the mean square. Even with 0, zeros give beta.
  float epsilon = 1e-5F;
  Activation activation{};
};

namespace detail {

template <>
inline constexpr std::string_view norm_name<RmsNormParams> = "RmsNorm";

template <>
inline constexpr bool norm_takes_bytes<RmsNormParams> = false;

template <class Layout>
NormLayer read_norm(Check& check, const RmsNormParams& params, const LayerFactors<Layout>& gamma,
                    const LayerFactors<Layout>& beta) {
  NormLayer layer = read_norm(check, LayerNormParams{params.axes}, gamma, beta);
  layer.spec.statistics = Statistics::mean_square;
  return layer;
}

template <class Layout>
struct FactorsFor<RmsNormParams, Layout> : FactorsFor<LayerNormParams, Layout> {};

}  // namespace detail

/// y = activation(gamma x / sqrt(mean(x^2) + epsilon) + beta), with the mean over the named axes. Gamma and beta are as
/// for `LayerNorm`.
template <FloatType T, LayoutType Layout, BackendType Backend>
class RmsNorm : public detail::AffineNormalization<T, Layout, Backend, RmsNormParams> {
  using Base = detail::AffineNormalization<T, Layout, Backend, RmsNormParams>;

 public:
  using Base::Base;
};

}  // namespace lathe

// Instances: F32, F16.
#define LATHE_INSTANCE_rms_norm(T, L, B) class lathe::detail::Normalization<T, L, B, lathe::RmsNormParams>
