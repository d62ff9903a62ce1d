// What the normalisations share on Reference, which is everything.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "lathe/ops/normalization.hpp"
#include "lathe/reference/reduce.hpp"

namespace lathe {
namespace detail {
namespace oracle {

/// Takes all the statistics when it is built; after that an element depends on its own input alone, so `y` may be `x`.
template <class T, class Layout>
class Normalized {
 public:
  Normalized(NormLayer layer, const View<const T, Layout>& x)
      : layer_(std::move(layer)), x_(x), strides_(layer_.spec.factor_strides(Layout::order)) {
    if (x.empty() || layer_.spec.statistics == Statistics::given) return;
    const NormSpec& spec = layer_.spec;
    group_ = spec.group_size(x.shape().c);
    for (const Axis axis : NHWC::order) sets_[axis] = spec.axes.contains(axis) ? 1 : x.shape()[axis];
    sets_.c /= group_;
    for_each_position(sets_, [&](const Position& p) {
      const View<const T, Layout> values =
          group_ == 1 ? reduced_part(x, spec.axes, p)
                      : reduced_part(x.slice(Axis::c, p.c * group_, group_), spec.axes | Axis::c, {.n = p.n});
      standards_.push_back(measure(values));
    });
  }

  Expected operator()(const Position& p) const {
    const auto factor =
        static_cast<std::size_t>(p.n * strides_.n + p.h * strides_.h + p.w * strides_.w + p.c * strides_.c);
    const NormSpec& spec = layer_.spec;
    const auto [mean, deviation] =
        spec.statistics == Statistics::given
            ? Standard{widen(layer_.mean[factor]), std::sqrt(widen(layer_.variance[factor]) + widen(spec.epsilon))}
            : standard_at(p);
    const double gamma = widen(layer_.gamma[factor]);
    const double t = (real(widen(x_[p])) - mean) / deviation;
    const double value = gamma * t + widen(layer_.beta[factor]);
    if constexpr (QuantizedType<T>) {
      const Quantization& output = spec.quantization.output;
      const auto [lower, upper] = stored_bounds<T>(spec.activation, output);
      return {clamp(value / widen(output.scale) + output.zero_point, {widen(lower), widen(upper)}), 1};
    } else {
      double bound = (1 + std::fabs(t)) * (1e-5 + 4 * u * std::fabs(mean) / deviation);
      if (spec.statistics == Statistics::length) bound = 1e-5 * std::fabs(t);
      if (spec.statistics == Statistics::given) bound = 4 * u * std::fabs(t);
      // The sum is an F32 before a function takes it.
      const bool rounded = spec.statistics == Statistics::given || !spec.activation.is_clamp();
      return roughly<T>(value, std::fabs(gamma) * bound + (rounded ? u * std::fabs(value) : 0), spec.activation);
    }
  }

 private:
  /// What a value is centred on and divided by.
  struct Standard {
    double mean;
    double deviation;
  };

  Standard measure(const View<const T, Layout>& values) const {
    const double count = widen(values.shape().size());
    const double epsilon = widen(layer_.spec.epsilon);
    const bool centres = layer_.spec.statistics == Statistics::moments;
    double sum = 0;
    for_each_value(values, [&](double value) { sum += real(value); });
    if (!std::isfinite(sum)) return {0, std::nan("")};
    const double mean = centres ? sum / count : 0;
    double squares = 0;
    for_each_value(values, [&](double value) { squares += (real(value) - mean) * (real(value) - mean); });
    return {mean, std::sqrt(centres ? squares / count + epsilon : std::max(squares, epsilon))};
  }

  Standard standard_at(Position p) const {
    p.c /= group_;
    std::int64_t index = 0;
    for (const Axis axis : NHWC::order) index = index * sets_[axis] + (sets_[axis] == 1 ? 0 : p[axis]);
    return standards_[static_cast<std::size_t>(index)];
  }

  double real(double value) const {
    return QuantizedType<T> ? widen(x_.quantization().scale) * (value - x_.quantization().zero_point) : value;
  }

  NormLayer layer_;
  View<const T, Layout> x_;
  Position strides_;  // Of gamma and beta.
  std::int64_t group_ = 1;
  Shape<NHWC> sets_;  // Of the values that share their statistics.
  std::vector<Standard> standards_;
};

}  // namespace oracle

template <class T, class Layout>
class NormImpl<T, Layout, Reference> {
 public:
  NormImpl(Reference& /*backend*/, NormLayer layer) : layer_(std::move(layer)) {}

  oracle::Normalized<T, Layout> elements(const View<const T, Layout>& x) const { return {layer_, x}; }

  void run(Reference& /*backend*/, const View<const T, Layout>& x, const View<T, Layout>& y) const {
    oracle::fill(y, elements(x));
  }

 private:
  NormLayer layer_;
};

}  // namespace detail

namespace reference {

/// Of `norm(backend, x, y)`, for a `BatchNorm`, a `GroupNorm`, an `InstanceNorm` or a `LayerNorm`.
template <class T, class Layout, class Params>
Definition definition(const detail::Normalization<T, Layout, Reference, Params>& norm,
                      const detail::InputOf<T, Layout, Reference> auto& x,
                      const detail::DescribedAs<T, Layout> auto& y) {
  const detail::FloatScope scope;
  detail::require(norm.validate(x, y));
  return detail::oracle::define(y, detail::Access::impl(norm).elements(x.const_view()));
}

}  // namespace reference
}  // namespace lathe
