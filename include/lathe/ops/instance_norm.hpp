#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "lathe/core/concepts.hpp"
#include "lathe/ops/activation.hpp"

namespace lathe {

struct InstanceNormParams {
  /// Added to the variance, in real units. Positive.
  float epsilon = 1e-5F;
  Activation activation{};
};

namespace detail {

inline constexpr std::string_view instance_norm_name = "InstanceNorm";

/// An instance norm's checked arguments.
struct InstanceNormLayer {
  InstanceNormParams params;
  LayerQuantization quantization;
  /// Of one length: the number of channels, or 1 for any number of them.
  std::vector<float> gamma, beta;
};

inline Validation validate_instance_norm(const TypeInfo& type, const InstanceNormParams& params,
                                         std::span<const float> gamma, std::span<const float> beta,
                                         const LayerQuantization& quantization) {
  Check check(instance_norm_name);
  check.that(is_finite(params.epsilon) && params.epsilon >= std::numeric_limits<float>::min(),
             "epsilon must be positive, finite and normal, got ", params.epsilon);
  check_activation(check, params.activation);
  check.that(params.activation.is_clamp(), "the activation must be a clamp, got ", params.activation.name());
  check.that(gamma.size() <= 1 || beta.size() <= 1 || gamma.size() == beta.size(), "beta must have 0, 1 or ",
             gamma.size(), " elements as gamma does, got ", beta.size());
  check.that(std::ranges::all_of(gamma, is_finite) && std::ranges::all_of(beta, is_finite),
             "gamma and beta must be finite");
  check.quantization("input", type, quantization.input);
  check.quantization("output", type, quantization.output);
  return check.result();
}

inline InstanceNormLayer read_instance_norm(const TypeInfo& type, const InstanceNormParams& params,
                                            std::span<const float> gamma, std::span<const float> beta,
                                            const LayerQuantization& quantization) {
  require(validate_instance_norm(type, params, gamma, beta, quantization));
  const std::size_t channels = std::max({gamma.size(), beta.size(), std::size_t{1}});
  const auto spread = [&](std::span<const float> values, float absent) {
    std::vector<float> result(values.begin(), values.end());
    result.resize(channels, values.empty() ? absent : values.front());
    return result;
  };
  return {params, quantization, spread(gamma, 1), spread(beta, 0)};
}

inline Validation validate_instance_norm(std::int64_t channels, const LayerQuantization& quantization, const Operand& x,
                                         const Operand& y) {
  Check check(instance_norm_name);
  check.input("input", x);
  check.that(channels == 1 || x.shape.c == channels, "input must have ", channels, " channels, got ", x.shape.c);
  check.output("output", y, x.shape);
  check.quantized_as("input", x, quantization.input);
  check.quantized_as("output", y, quantization.output);
  check.same_or_disjoint("output", y, "input", x);
  return check.result();
}

///     Impl(Backend&, InstanceNormLayer);
///     void run(Backend&, const ViewOn<const T, ...>& x, const ViewOn<T, ...>& y) const;
template <class T, class Layout, class Backend>
class InstanceNormImpl : MissingInclude<Backend> {};

}  // namespace detail

/// y = activation(gamma (x - mean) / sqrt(variance + epsilon) + beta), with the mean and the population variance of
/// each (n, c) plane. `y` may be `x`.
template <ComputeType T, LayoutType Layout, BackendType Backend>
class InstanceNorm {
 public:
  /// `gamma` and `beta` are real values for every type: one for each channel, one for all, or none (1 and 0).
  InstanceNorm(Backend& backend, const InstanceNormParams& params, std::span<const float> gamma,
               std::span<const float> beta, const LayerQuantization& quantization);

  InstanceNorm(Backend& backend, const InstanceNormParams& params, std::span<const float> gamma = {},
               std::span<const float> beta = {})
    requires FloatType<T>
      : InstanceNorm(backend, params, gamma, beta, {}) {}

  /// Whether the constructor would accept these arguments.
  static Validation validate(const InstanceNormParams& params, std::span<const float> gamma = {},
                             std::span<const float> beta = {}, const LayerQuantization& quantization = {}) {
    return detail::validate_instance_norm(detail::TypeInfo::of<T>(), params, gamma, beta, quantization);
  }

  /// Whether a call would accept these arguments.
  Validation validate(const detail::DescribedAs<T, Layout> auto& x,
                      const detail::DescribedAs<T, Layout> auto& y) const {
    return detail::validate_instance_norm(channels_, quantization_, detail::describe(x), detail::describe(y));
  }

  Shape<Layout> output_shape(const Shape<Layout>& input) const { return input; }

  template <detail::InputOf<T, Layout, Backend> X, detail::OutputOf<T, Layout, Backend> Y>
  void operator()(Backend& backend, const X& x, Y&& y) const {
    run(backend, x.const_view(), std::forward<Y>(y).view());
  }

 private:
  friend struct detail::Access;

  void run(Backend& backend, const detail::ViewOn<const T, Layout, Backend>& x,
           const detail::ViewOn<T, Layout, Backend>& y) const;

  std::int64_t channels_;
  LayerQuantization quantization_;
  detail::InstanceNormImpl<T, Layout, Backend> impl_;
};

// Defined out of line, so that `extern template` keeps the kernels out of a translation unit.
template <ComputeType T, LayoutType Layout, BackendType Backend>
InstanceNorm<T, Layout, Backend>::InstanceNorm(Backend& backend, const InstanceNormParams& params,
                                               std::span<const float> gamma, std::span<const float> beta,
                                               const LayerQuantization& quantization)
    : channels_(static_cast<std::int64_t>(std::max({gamma.size(), beta.size(), std::size_t{1}}))),
      quantization_(quantization),
      impl_(backend, detail::read_instance_norm(detail::TypeInfo::of<T>(), params, gamma, beta, quantization)) {}

template <ComputeType T, LayoutType Layout, BackendType Backend>
void InstanceNorm<T, Layout, Backend>::run(Backend& backend, const detail::ViewOn<const T, Layout, Backend>& x,
                                           const detail::ViewOn<T, Layout, Backend>& y) const {
  detail::require(validate(x, y));
  if (!y.empty()) impl_.run(backend, x, y);
}

}  // namespace lathe

#define LATHE_INSTANCE_instance_norm(T, L, B) class lathe::InstanceNorm<T, L, B>
