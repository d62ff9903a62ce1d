#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "lathe/ops/instance_norm.hpp"
#include "lathe/reference/reduce.hpp"

namespace lathe {
namespace detail {
namespace oracle {

/// Takes every plane's statistics when it is built; after that an element depends on its own input alone, so `y` may
/// be `x`.
template <class T, class Layout>
class Normalization {
 public:
  Normalization(InstanceNormLayer layer, const View<const T, Layout>& x) : layer_(std::move(layer)), x_(x) {
    if (x.empty()) return;
    for_each_position(Shape<NHWC>{x.shape().n, 1, 1, x.shape().c}, [&](const Position& p) {
      const View<const T, Layout> plane = reduced_part(x, Axis::h | Axis::w, p);
      const double count = widen(plane.shape().size());
      double sum = 0;
      for_each_value(plane, [&](double value) { sum += real(value); });
      const double mean = sum / count;
      double squares = 0;
      for_each_value(plane, [&](double value) { squares += (real(value) - mean) * (real(value) - mean); });
      planes_.push_back({mean, std::sqrt(squares / count + widen(layer_.params.epsilon))});
    });
  }

  Expected operator()(const Position& p) const {
    const auto [mean, deviation] = planes_[static_cast<std::size_t>(p.n * x_.shape().c + p.c)];
    const std::size_t channel = layer_.gamma.size() == 1 ? 0 : static_cast<std::size_t>(p.c);
    const double gamma = widen(layer_.gamma[channel]);
    const double t = (real(widen(x_[p])) - mean) / deviation;
    const double value = gamma * t + widen(layer_.beta[channel]);
    if constexpr (QuantizedType<T>) {
      const Quantization& output = layer_.quantization.output;
      const auto [lower, upper] = stored_bounds<T>(layer_.params.activation, output);
      return {clamp(value / widen(output.scale) + output.zero_point, {widen(lower), widen(upper)}), 1};
    } else {
      const double bound = std::fabs(gamma) * (1 + std::fabs(t)) * (1e-5 + 4 * u * std::fabs(mean) / deviation);
      return roughly<T>(value, bound, layer_.params.activation);
    }
  }

 private:
  struct Plane {
    double mean;
    double deviation;
  };

  double real(double value) const {
    return QuantizedType<T> ? widen(x_.quantization().scale) * (value - x_.quantization().zero_point) : value;
  }

  InstanceNormLayer layer_;
  View<const T, Layout> x_;
  std::vector<Plane> planes_;
};

}  // namespace oracle

template <class T, class Layout>
class InstanceNormImpl<T, Layout, Reference> {
 public:
  InstanceNormImpl(Reference& /*backend*/, InstanceNormLayer layer) : layer_(std::move(layer)) {}

  oracle::Normalization<T, Layout> elements(const View<const T, Layout>& x) const { return {layer_, x}; }

  void run(Reference& /*backend*/, const View<const T, Layout>& x, const View<T, Layout>& y) const {
    oracle::fill(y, elements(x));
  }

 private:
  InstanceNormLayer layer_;
};

}  // namespace detail

namespace reference {

template <class T, class Layout>
Definition definition(const InstanceNorm<T, Layout, Reference>& norm,
                      const detail::InputOf<T, Layout, Reference> auto& x,
                      const detail::DescribedAs<T, Layout> auto& y) {
  detail::require(norm.validate(x, y));
  return detail::oracle::define(y, detail::Access::impl(norm).elements(x.const_view()));
}

}  // namespace reference
}  // namespace lathe
