#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "lathe/core/filter.hpp"
#include "lathe/ops/normalization.hpp"

namespace lathe {

struct BatchNormParams {
  /// Added to the variance, in real units. Not negative, and each sum must be positive.
  float epsilon = 1e-5F;
  Activation activation{};
};

/// What training left, as real values for every type, in ONNX's and PyTorch's order. Each has one value for each
/// channel. Gamma and beta may also have one for all, or none, which means 1 and 0.
struct BatchNormWeights {
  std::span<const float> gamma{};
  std::span<const float> beta{};
  std::span<const float> mean{};
  std::span<const float> variance{};
};

namespace detail {

template <>
inline constexpr std::string_view norm_name<BatchNormParams> = "BatchNorm";

LATHE_COMPACT inline NormLayer read_norm(Check& check, const BatchNormParams& /*params*/,
                                         const BatchNormWeights& weights) {
  const auto& [gamma, beta, mean, variance] = weights;
  const std::size_t channels = mean.size();
  check.that(channels > 0 && variance.size() == channels,
             "mean and variance must have one element for each channel, got ", channels, " and ", variance.size());
  for (const auto& [name, count] : {std::pair{"gamma", gamma.size()}, std::pair{"beta", beta.size()}}) {
    check.that(count <= 1 || count == channels, name, " must have 0, 1 or ", channels, " elements, got ", count);
  }
  check.that(std::ranges::all_of(mean, is_finite), "mean must be finite");
  check.that(std::ranges::all_of(variance, is_finite), "variance must be finite");
  return {{.statistics = Statistics::given, .axes = Axis::h | Axis::w, .factors = {.c = std::ssize(mean)}},
          spread_factors(gamma, channels, 1),
          spread_factors(beta, channels, 0),
          {mean.begin(), mean.end()},
          {variance.begin(), variance.end()}};
}

}  // namespace detail

/// y = activation(gamma (x - mean) / sqrt(variance + epsilon) + beta), with each channel's statistics from training.
/// After a convolution, `fold_batch_norm` does the same at no cost.
template <ComputeType T, LayoutType Layout, BackendType Backend>
class BatchNorm : public detail::Normalization<T, Layout, Backend, BatchNormParams> {
  using Base = detail::Normalization<T, Layout, Backend, BatchNormParams>;

 public:
  BatchNorm(Backend& backend, const BatchNormParams& params, const BatchNormWeights& weights,
            const LayerQuantization& quantization)
      : Base(backend, Base::checked_layer(params, quantization, weights)) {}

  BatchNorm(Backend& backend, const BatchNormParams& params, const BatchNormWeights& weights)
    requires FloatType<T>
      : BatchNorm(backend, params, weights, {}) {}

  using Base::validate;

  /// Whether the constructor would accept these arguments.
  static Validation validate(const BatchNormParams& params, const BatchNormWeights& weights,
                             const LayerQuantization& quantization = {}) {
    return Base::validate_layer(params, quantization, weights);
  }
};

/// The result of `fold_batch_norm`. It owns the weights that `filter()` and `bias()` refer to.
class FoldedWeights {
 public:
  FoldedWeights(detail::Unchecked /*tag*/, const Ohwi& size, std::vector<float> values, std::vector<float> bias)
      : size_(size), values_(std::move(values)), bias_(std::move(bias)) {}

  Filter<F32> filter() const& { return {values_, size_}; }
  std::span<const float> bias() const& { return bias_; }
  void filter() const&& = delete;
  void bias() const&& = delete;

 private:
  Ohwi size_;
  std::vector<float> values_, bias_;
};

/// The filter and bias of one layer that computes a layer with these, and then a batch norm of its `o` channels.
/// An empty bias means none.
template <FloatType W>
FoldedWeights fold_batch_norm(const Filter<W>& filter, std::span<const float> bias, const BatchNormWeights& weights,
                              float epsilon = BatchNormParams{}.epsilon) {
  const Ohwi size = filter.shape();
  const detail::FloatScope scope;
  detail::Check check("fold_batch_norm");
  detail::NormLayer norm = detail::read_norm(check, BatchNormParams{}, weights);
  norm.spec.epsilon = epsilon;
  detail::check_norm_layer(check, norm, detail::TypeInfo::of<F32>());
  check.that(std::ssize(norm.mean) == size.o, "mean must have the filter's ", size.o, " channels, got ",
             norm.mean.size());
  check.that(bias.empty() || std::ssize(bias) == size.o, "bias must have 0 or ", size.o, " elements, got ",
             bias.size());
  check.enforce();

  const auto wide = [](float value) { return static_cast<double>(value); };
  std::vector<float> values;
  std::vector<float> offsets;
  values.reserve(static_cast<std::size_t>(size.o * size.h * size.w * size.i));
  for (std::size_t o = 0; o < norm.mean.size(); ++o) {
    const double scale = wide(norm.gamma[o]) / std::sqrt(norm.square(o));
    const double offset = (bias.empty() ? 0 : wide(bias[o])) - wide(norm.mean[o]);
    offsets.push_back(static_cast<float>(offset * scale + wide(norm.beta[o])));
    detail::for_each_position(Shape<NHWC>{1, size.h, size.w, size.i}, [&](const Position& p) {
      values.push_back(static_cast<float>(wide(filter.weight(static_cast<std::int64_t>(o), p.h, p.w, p.c)) * scale));
    });
  }
  return {detail::Unchecked{}, size, std::move(values), std::move(offsets)};
}

}  // namespace lathe

#define LATHE_INSTANCE_batch_norm(T, L, B) class lathe::detail::Normalization<T, L, B, lathe::BatchNormParams>
