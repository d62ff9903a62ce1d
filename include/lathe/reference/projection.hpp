#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "lathe/ops/projection.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

/// What the values of a chunk stand for once they are in 8 bits.
inline void quantize_chunk(std::span<double> chunk) {
  double size = 0;
  for (const double value : chunk) size = std::isfinite(value) ? std::max(size, std::fabs(value)) : infinity;
  if (size == infinity || size < widen(least_quantized_size)) {
    std::ranges::fill(chunk, size == infinity ? std::nan("") : 0);
    return;
  }
  const double factor = widen(input_factor(static_cast<float>(size)));
  for (double& value : chunk) value = std::nearbyint(widen(narrow<float>(exact_product(value, factor)))) / factor;
}

/// Gives what a value stands for once all of `x` is in 8 bits.
template <class T>
auto tensor_quantizer(const View<const T, NHWC>& x) {
  double lower = 0;
  double upper = 0;
  for_each_position(x.shape(), [&](const Position& p) {
    lower = std::min(lower, widen(x[p]));
    upper = std::isfinite(widen(x[p])) ? std::max(upper, widen(x[p])) : infinity;
  });
  const auto range = narrow<float>(upper - lower);
  return [range, lower](double value) {
    if (!std::isfinite(range) || range < least_quantized_size) return std::isfinite(range) ? 0 : std::nan("");
    const double factor = widen(tensor_factor(range));
    const auto steps = [&](double real) { return std::nearbyint(widen(narrow<float>(exact_product(real, factor)))); };
    return std::min(steps(value), 255 + steps(lower)) / factor;
  };
}

}  // namespace oracle

template <class T>
class ProjectionImpl<T, Reference> {
 public:
  ProjectionImpl(Reference& /*backend*/, const ProjectionParams& params, const NarrowFilter& filter,
                 std::span<const float> bias)
      : params_(params), weights_(std::make_shared<const NarrowWeights>(filter)), bias_(bias.begin(), bias.end()) {
    bias_.resize(static_cast<std::size_t>(filter.size().outputs));
  }

  /// It keeps the row of the input that it was last asked about.
  auto elements(const View<const T, NHWC>& x, const View<const T, NHWC>* residual) const {
    const bool per_tensor = params_.quantize_input == Quantize::per_tensor;
    return [*this, x, rounded = per_tensor ? std::optional(oracle::tensor_quantizer(x)) : std::nullopt,
            added = residual != nullptr ? std::optional(*residual) : std::nullopt, pixel = std::optional<Position>(),
            row = std::vector<double>()](const Position& p) mutable {
      if (const Position wanted{p.n, p.h, p.w}; pixel != wanted) {
        row = row_at(x, pixel.emplace(wanted));
        if (rounded) std::ranges::transform(row, row.begin(), *rounded);
      }
      return element(row, p.c, added ? oracle::widen((*added)[p]) : 0);
    };
  }

  void run(Reference& /*backend*/, const View<const T, NHWC>& x, const View<const T, NHWC>* residual,
           const View<T, NHWC>& y) const {
    auto element_at = elements(x, residual);
    oracle::fill(y, [&](const Position& p) { return element_at(p); });
  }

 private:
  std::vector<double> row_at(const View<const T, NHWC>& x, Position p) const {
    std::vector<double> row;
    for (; p.c < x.shape().c; ++p.c) row.push_back(oracle::widen(x[p]));
    for (std::size_t first = 0; params_.quantize_input == Quantize::per_chunk && first < row.size();
         first += chunk_size)
      oracle::quantize_chunk(std::span(row).subspan(first, std::min<std::size_t>(chunk_size, row.size() - first)));
    return row;
  }

  reference::Expected element(const std::vector<double>& row, std::int64_t output, double residual) const {
    using namespace oracle;
    const NarrowFilter filter = weights_->filter();
    const double bias = widen(bias_[static_cast<std::size_t>(output)]);
    double sum = bias + residual;
    double size = std::fabs(bias) + std::fabs(residual);
    for (std::int64_t input = 0; const double value : row) {
      const double term = value * filter.weight(output, input++);
      sum += term;
      size += std::fabs(term);
    }
    return roughly<T>(sum, (2 * std::sqrt(widen(row.size())) + 8) * u * size, params_.activation);
  }

  ProjectionParams params_;
  std::shared_ptr<const NarrowWeights> weights_;  // A definition may outlive its operator.
  std::vector<float> bias_;
};

}  // namespace detail

namespace reference {

/// Of `projection(backend, x, y)`.
template <class T>
Definition definition(const Projection<T, NHWC, Reference>& projection,
                      const detail::InputOf<T, NHWC, Reference> auto& x, const detail::DescribedAs<T, NHWC> auto& y) {
  detail::require(projection.validate(x, y));
  return detail::oracle::define(y, detail::Access::impl(projection).elements(x.const_view(), nullptr));
}

template <class T>
Definition definition(const Projection<T, NHWC, Reference>& projection,
                      const detail::InputOf<T, NHWC, Reference> auto& x,
                      const detail::InputOf<T, NHWC, Reference> auto& residual,
                      const detail::DescribedAs<T, NHWC> auto& y) {
  detail::require(projection.validate(x, residual, y));
  const auto added = residual.const_view();
  return detail::oracle::define(y, detail::Access::impl(projection).elements(x.const_view(), &added));
}

}  // namespace reference
}  // namespace lathe
