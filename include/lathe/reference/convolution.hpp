// The sum of products that convolutions and fully connected layers share.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "lathe/ops/convolution.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail::oracle {

/// One output's sum, starting from the bias of its channel.
template <class T>
class DotProduct {
 public:
  DotProduct(const Weights<T>& weights, std::int64_t channel)
      : weights_(&weights), channel_(static_cast<std::size_t>(channel)) {
    add(widen(weights.bias[channel_]));
  }

  /// An 8-bit sum has at most 33 bits, so it is exact in a double.
  void add(double term) {
    sum_ += term;
    magnitude_ += std::fabs(term);
  }

  /// The products of `count` weights from the `first` with as many inputs, which lie `stride` apart.
  void add(std::int64_t first, std::int64_t count, const typename T::storage* x, std::int64_t stride) {
    const auto* const w = weights_->channel(static_cast<std::int64_t>(channel_)) + first;
    const double zero_point = weights_->quantization.input.zero_point;
    for (std::int64_t i = 0; i < count; ++i) {
      const double input = widen(x[i * stride]) - zero_point;
      add(input * widen(w[i]));
      inputs_ += std::fabs(input);
      weights_sum_ += std::fabs(widen(w[i]));
    }
  }

  /// The sum of the inputs' magnitudes.
  double inputs() const { return inputs_; }

  /// The bound grows by `more`.
  Expected result([[maybe_unused]] const ConvSpec& spec, [[maybe_unused]] double more = 0) const {
    if constexpr (FloatType<T>) {
      const double terms = widen(weights_->depth());
      // Among F16's denormals, each addition may be off by half of the smallest.
      const double bound = spec.accumulation == Accumulation::half
                               ? (2 * std::sqrt(terms) + 8) * 0x1p-11 * magnitude_ + terms * 0x1p-25
                               : product_sum_error(terms) * magnitude_;
      // BF16 rounds both operands, and takes any denormal for 0.
      const double rounding =
          spec.precision == Precision::bf16
              ? (0x1p-7 + 0x1p-15) * magnitude_ + 0x1p-126 * (inputs_ + weights_sum_ + 2 * terms + 2)
              : 0;
      return roughly<T>(sum_, bound + more + rounding, weights_->activation);
    } else {
      return stored(rescale(static_cast<std::int64_t>(sum_), weights_->multipliers[channel_]),
                    weights_->quantization.output, weights_->clamp);
    }
  }

 private:
  const Weights<T>* weights_;
  std::size_t channel_;
  double sum_ = 0;
  double magnitude_ = 0;
  double inputs_ = 0, weights_sum_ = 0;
};

/// Serves `Conv2d` and `DepthwiseConv2d`, which has one group for each input channel. `Algorithm::winograd` is accepted
/// wherever the other back ends accept it, and changes nothing.
template <class T, class Layout>
class GroupedConvolution {
 public:
  using Input = View<const T, Layout>;

  GroupedConvolution(Reference& /*backend*/, ConvLayer<T> layer)
      : layer_(std::make_shared<const ConvLayer<T>>(std::move(layer))) {}

  auto elements(const Input& x, const std::optional<Input>& residual) const {
    Check check(layer_->spec.name);
    const Window window = layer_->spec.resolve(check, layer_->spec, to_layout<NHWC>(x.shape()));
    return [layer = layer_, peaks = peaks(), window, x, residual](const Position& p) {
      const Ohwi& filter = layer->weights.size;
      const std::int64_t group = p.c / (filter.o / layer->spec.groups);
      DotProduct<T> sum(layer->weights, p.c);
      for (std::int64_t ky = 0; ky < filter.h; ++ky) {
        for (std::int64_t kx = 0; kx < filter.w; ++kx) {
          const Position cell{p.n, window.h.cell(p.h, ky), window.w.cell(p.w, kx), group * filter.i};
          if (cell.h < 0 || cell.h >= x.shape().h || cell.w < 0 || cell.w >= x.shape().w) continue;
          sum.add((ky * filter.w + kx) * filter.i, filter.i, x.data(cell), x.strides().c);
        }
      }
      if (residual) sum.add(widen((*residual)[p]));
      Expected expected = sum.result(layer->spec);
      const bool halves = layer->spec.accumulation == Accumulation::half;
      if (halves) expected.winograd_limit = 0x1p-5;
      if (!peaks.empty()) {
        // Halves lose digits under 2^-14.
        const double peak = peaks[static_cast<std::size_t>(p.c)];
        const double more = halves ? guarded_half_winograd_error * (peak + 0x1p-14) *
                                         (sum.inputs() + 0x1p-14 * widen(layer->weights.depth()))
                                   : guarded_winograd_error * peak * sum.inputs();
        expected.winograd_error = sum.result(layer->spec, more).error;
      }
      return expected;
    };
  }

  void run(Reference& /*backend*/, const ConvCall<T, Layout, Host>& call) const {
    fill(call.y, elements(call.x, call.residual));
  }

 private:
  /// Times `max|w| sum|x|` over an output's own window, what Winograd's algorithm adds to the error by default.
  static constexpr double guarded_winograd_error = 0x1p-14, guarded_half_winograd_error = 0x1p-3;

  /// Each channel's `max|w|`, if a back end may choose that algorithm.
  std::vector<double> peaks() const {
    const Weights<T>& weights = layer_->weights;
    if (QuantizedType<T> || layer_->spec.algorithm != Algorithm::automatic) return {};
    std::vector<double> largest(weights.bias.size());
    const auto depth = static_cast<std::size_t>(weights.depth());
    for (std::size_t i = 0; i < weights.values.size(); ++i) {
      largest[i / depth] = std::max(largest[i / depth], std::fabs(widen(weights.values[i])));
    }
    return largest;
  }

  // Shared, so that a definition may outlive its operator.
  std::shared_ptr<const ConvLayer<T>> layer_;
};

}  // namespace detail::oracle

namespace reference {

/// Of `conv(backend, x, y)`, for any convolution or a `FullyConnected`.
template <class T, class Layout, class Params, class Impl>
Definition definition(const detail::Convolution<T, Layout, Reference, Params, Impl>& conv,
                      const detail::InputOf<T, Layout, Reference> auto& x,
                      const detail::DescribedAs<T, Layout> auto& y) {
  const detail::FloatScope scope;
  detail::require(conv.validate(x, y));
  return detail::oracle::define(y, detail::Access::impl(conv).elements(x.const_view(), std::nullopt));
}

/// Of `conv(backend, x, residual, y)`.
template <FloatType T, class Layout, class Params, class Impl>
Definition definition(const detail::Convolution<T, Layout, Reference, Params, Impl>& conv,
                      const detail::InputOf<T, Layout, Reference> auto& x,
                      const detail::InputOf<T, Layout, Reference> auto& residual,
                      const detail::DescribedAs<T, Layout> auto& y) {
  const detail::FloatScope scope;
  detail::require(conv.validate(x, residual, y));
  return detail::oracle::define(y, detail::Access::impl(conv).elements(x.const_view(), residual.const_view()));
}

}  // namespace reference
}  // namespace lathe
