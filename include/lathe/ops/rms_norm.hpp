#pragma once

#include <algorithm>
#include <cmath>
#include <span>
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

/// A tiny value over a large root would underflow before gamma lifts it again. So gamma hands its size over to the
/// root, as far as that keeps all of it normal.
LATHE_COMPACT inline float take_gain(std::span<float> gamma) {
  int wanted = 0;
  int room = 100;
  for (const float factor : gamma) {
    if (factor == 0 || !is_finite(factor)) continue;
    wanted = std::max(wanted, std::ilogb(factor) + 1);
    room = std::min(room, std::ilogb(factor) + 126);
  }
  const float gain = std::ldexp(1.0F, std::max(std::min(wanted, room), 0));
  for (float& factor : gamma) factor /= gain;
  return gain;
}

template <class Layout>
NormLayer read_norm(Check& check, const RmsNormParams& params, const LayerFactors<Layout>& gamma,
                    const LayerFactors<Layout>& beta) {
  NormLayer layer = read_norm(check, LayerNormParams{params.axes}, gamma, beta);
  layer.spec.statistics = Statistics::mean_square;
  layer.spec.gain = take_gain(layer.gamma);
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
