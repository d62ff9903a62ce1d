// What the normalisations share on Reference, which is everything.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "lathe/ops/byte_norm.hpp"
#include "lathe/reference/reduce.hpp"

namespace lathe {
namespace detail {
namespace oracle {

template <class T, class Layout>
class FloatNorm {
 public:
  /// What a value is centred on and divided by.
  struct Set {
    double mean;
    double deviation;
  };

  FloatNorm(const NormLayer& /*layer*/, std::int64_t /*count*/) {}

  static Set measure(const NormSpec& spec, const View<const T, Layout>& values) {
    const double count = widen(values.shape().size());
    const bool centres = spec.statistics == Statistics::moments;
    double sum = 0;
    for_each_value(values, [&](double value) { sum += value; });
    if (!std::isfinite(sum)) return {0, std::nan("")};
    const double mean = centres ? sum / count : 0;
    double squares = 0;
    for_each_value(values, [&](double value) { squares += (value - mean) * (value - mean); });
    const double epsilon = widen(spec.epsilon);
    const double square =
        spec.statistics == Statistics::length ? std::max(squares, epsilon) : squares / count + epsilon;
    return {mean, square == 0 ? infinity : std::sqrt(square)};
  }

  static Expected element(const NormLayer& layer, const Set* set, std::size_t factor, double x) {
    const NormSpec& spec = layer.spec;
    const auto [mean, deviation] =
        set == nullptr ? Set{widen(layer.mean[factor]), std::sqrt(layer.square(factor))} : *set;
    const double gamma = widen(layer.gamma[factor]) * widen(spec.gain);
    const double t = (x - mean) / deviation;
    const double value = gamma * t + widen(layer.beta[factor]);
    double bound = (1 + std::fabs(t)) * (1e-5 + 4 * u * std::fabs(mean) / deviation);
    if (!is_centred(spec.statistics)) bound = 1e-5 * std::fabs(t);
    if (spec.statistics == Statistics::given) bound = 4 * u * std::fabs(t);
    // The sum is an F32 before a function takes it.
    const bool rounded = spec.statistics == Statistics::given || spec.statistics == Statistics::mean_square ||
                         !spec.activation.is_clamp();
    return roughly<T>(value, std::fabs(gamma) * bound + (rounded ? u * std::fabs(value) : 0), spec.activation);
  }
};

template <class T, class Layout>
class QuantizedNorm {
 public:
  using Set = ByteTotals;

  QuantizedNorm(const NormLayer& layer, std::int64_t count)
      : norm_(ByteNorm(layer.spec, layer.gamma, offset).for_sets_of(count)),
        factors_(norm_, layer),
        bounds_(stored_bounds<T>(layer.spec.activation, layer.spec.quantization.output)) {}

  static Set measure(const NormSpec& /*spec*/, const View<const T, Layout>& values) {
    Set totals{0, 0};
    for_each_position(values.shape(), [&](const Position& p) {
      const std::int64_t byte = values[p] + offset;
      totals = {totals.sum + byte, totals.squares + byte * byte};
    });
    return totals;
  }

  Expected element(const NormLayer& layer, const Set* set, std::size_t factor, double x) const {
    return stored(steps(layer, set, factor, static_cast<std::int64_t>(x) + offset), layer.spec.quantization.output,
                  bounds_);
  }

 private:
  static constexpr std::int32_t offset = unsigned_offset<typename T::storage>;

  std::int64_t steps(const NormLayer& layer, const Set* set, std::size_t factor, std::int64_t byte) const {
    const std::int32_t gamma = factors_.gamma[factor];
    const std::int32_t beta = factors_.beta[factor];
    if (set == nullptr) return ByteNorm::steps(ByteNorm::apply({gamma, beta}, byte));
    const auto spread = norm_.spread(*set);
    const auto root = norm_.root<OneLane>(spread);
    if (norm_.per_term == 0) {
      auto line = norm_.line<OneLane>(spread.mean, root, gamma, beta);
      if (norm_.is_steep(line.slope, beta))
        line = norm_.fit(norm_.precise(*set), layer.gamma[factor], layer.beta[factor]);
      return ByteNorm::steps(ByteNorm::apply(line, byte));
    }
    const auto line = norm_.line<OneLane>(spread.mean, root, norm_.largest_gamma, 0);
    if (!norm_.is_steep(line.slope, 0))
      return ByteNorm::steps(ByteNorm::weigh(ByteNorm::apply(line, byte), gamma, beta));
    return norm_.result(norm_.precise(*set), byte, layer.gamma[factor], layer.beta[factor]).fixed(0, 512);
  }

  ByteNorm norm_;
  ByteFactors factors_;
  Bounds<std::int32_t> bounds_;
};

/// Takes all the statistics when it is built; after that an element depends on its own input alone, so `y` may be `x`.
template <class T, class Layout>
class Normalized {
 public:
  Normalized(NormLayer layer, const View<const T, Layout>& x)
      : layer_(std::move(layer)),
        x_(x),
        strides_(layer_.spec.factor_strides(Layout::order)),
        group_(layer_.spec.group_size(x.shape().c)),
        formula_(layer_, x.empty() ? 1 : values_of({}).shape().size()) {
    if (x.empty() || layer_.spec.statistics == Statistics::given) return;
    for (const Axis axis : NHWC::order) shape_[axis] = layer_.spec.axes.contains(axis) ? 1 : x.shape()[axis];
    shape_.c /= group_;
    for_each_position(shape_, [&](const Position& p) { sets_.push_back(Formula::measure(layer_.spec, values_of(p))); });
  }

  Expected operator()(const Position& p) const {
    const auto factor =
        static_cast<std::size_t>(p.n * strides_.n + p.h * strides_.h + p.w * strides_.w + p.c * strides_.c);
    return formula_.element(layer_, sets_.empty() ? nullptr : &sets_[set_of(p)], factor, widen(x_[p]));
  }

 private:
  using Formula = std::conditional_t<QuantizedType<T>, QuantizedNorm<T, Layout>, FloatNorm<T, Layout>>;

  View<const T, Layout> values_of(const Position& set) const {
    if (group_ == 1) return reduced_part(x_, layer_.spec.axes, set);
    return reduced_part(x_.slice(Axis::c, set.c * group_, group_), layer_.spec.axes | Axis::c, {.n = set.n});
  }

  std::size_t set_of(Position p) const {
    p.c /= group_;
    std::int64_t index = 0;
    for (const Axis axis : NHWC::order) index = index * shape_[axis] + (shape_[axis] == 1 ? 0 : p[axis]);
    return static_cast<std::size_t>(index);
  }

  NormLayer layer_;
  View<const T, Layout> x_;
  Position strides_;  // Of gamma and beta.
  std::int64_t group_;
  Formula formula_;
  Shape<NHWC> shape_;  // Of the sets: the values that share their statistics.
  std::vector<typename Formula::Set> sets_;
};

}  // namespace oracle

template <class T, class Layout>
class NormImpl<T, Layout, Reference> {
 public:
  NormImpl(Reference& /*backend*/, NormLayer layer) : layer_(std::move(layer)) {}

  const NormLayer& layer() const { return layer_; }
  oracle::Normalized<T, Layout> elements(const View<const T, Layout>& x) const { return {layer_, x}; }

  void run(Reference& /*backend*/, const View<const T, Layout>& x, const View<T, Layout>& y) const {
    oracle::fill(y, elements(x));
  }

 private:
  NormLayer layer_;
};

}  // namespace detail

namespace reference {

/// Of `norm(backend, x, y)`, for any normalisation that is an object.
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
