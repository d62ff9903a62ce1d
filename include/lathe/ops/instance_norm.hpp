#pragma once

#include <span>
#include <string_view>

#include "lathe/ops/normalization.hpp"

namespace lathe {

struct InstanceNormParams {
  /// Added to the variance, in real units. Even with 0, a constant set gives beta.
  float epsilon = 1e-5F;
  Activation activation{};
};

namespace detail {

template <>
inline constexpr std::string_view norm_name<InstanceNormParams> = "InstanceNorm";

LATHE_COMPACT inline NormLayer read_norm(Check& check, const InstanceNormParams& /*params*/,
                                         std::span<const float> gamma, std::span<const float> beta) {
  return read_factors(check, {.axes = Axis::h | Axis::w}, gamma, beta);
}

}  // namespace detail

/// y = activation(gamma (x - mean) / sqrt(variance + epsilon) + beta), with the mean and the population variance of
/// each (n, c) plane. Gamma and beta have one value for each channel, one for all, or none.
template <ComputeType T, LayoutType Layout, BackendType Backend>
class InstanceNorm : public detail::AffineNormalization<T, Layout, Backend, InstanceNormParams> {
  using Base = detail::AffineNormalization<T, Layout, Backend, InstanceNormParams>;

 public:
  using Base::Base;
};

}  // namespace lathe

#define LATHE_INSTANCE_instance_norm(T, L, B) class lathe::detail::Normalization<T, L, B, lathe::InstanceNormParams>
