#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "lathe/ops/normalization.hpp"

namespace lathe {

struct GroupNormParams {
  /// Divides the channels. Each group is a run of neighbours.
  std::int64_t groups = 1;
  /// Added to the variance, in real units. Even with 0, a constant set gives beta.
  float epsilon = 1e-5F;
  Activation activation{};
};

namespace detail {

template <>
inline constexpr std::string_view norm_name<GroupNormParams> = "GroupNorm";

LATHE_COMPACT inline NormLayer read_norm(Check& check, const GroupNormParams& params, std::span<const float> gamma,
                                         std::span<const float> beta) {
  NormLayer layer = read_factors(check, {.axes = Axis::h | Axis::w, .groups = params.groups}, gamma, beta);
  const std::int64_t channels = layer.spec.factors.c;
  if (check.within("groups", params.groups, 1)) {
    check.that(channels == 1 || channels % params.groups == 0, "groups must divide the ", channels,
               " channels of gamma and beta, got ", params.groups);
  }
  return layer;
}

}  // namespace detail

/// y = activation(gamma (x - mean) / sqrt(variance + epsilon) + beta), with the mean and the population variance of
/// each group of channels in each image. Gamma and beta have one value for each channel, one for all, or none.
template <ComputeType T, LayoutType Layout, BackendType Backend>
class GroupNorm : public detail::AffineNormalization<T, Layout, Backend, GroupNormParams> {
  using Base = detail::AffineNormalization<T, Layout, Backend, GroupNormParams>;

 public:
  using Base::Base;
};

}  // namespace lathe

#define LATHE_INSTANCE_group_norm(T, L, B) class lathe::detail::Normalization<T, L, B, lathe::GroupNormParams>
