#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "lathe/ops/elementwise.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

// Not by value: gcc 13 lets a second call see what the first did to such an argument.
template <class T, class Layout>
typename T::storage broadcast(const View<const T, Layout>& x, const Position& p) {
  Position source;
  for (const Axis axis : Layout::order) source[axis] = x.shape()[axis] == 1 ? 0 : p[axis];
  return x[source];
}

inline double combine(Elementwise kind, double a, double b) {
  switch (kind) {
    case Elementwise::add: return a + b;
    case Elementwise::subtract: return a - b;
    case Elementwise::multiply: return a * b;
    case Elementwise::divide: return a / b;
    case Elementwise::minimum: return std::isnan(b) ? b : std::min(a, b);
    case Elementwise::maximum: return std::isnan(b) ? b : std::max(a, b);
    case Elementwise::squared_difference: return (a - b) * (a - b);
    case Elementwise::prelu: break;
  }
  return a < 0 ? a * b : a;
}

/// The same on 8-bit values, in steps from their zero points.
inline std::int64_t combine(Elementwise kind, std::int32_t a, std::int32_t b, const CommonScaleRule& rule) {
  const ElementwiseMultipliers& by = rule.multipliers();
  const std::int32_t first = rescale(a * (1 << by.shift), by.a);
  const std::int32_t second = rescale(b * (1 << by.shift), by.b);
  switch (kind) {
    case Elementwise::add:
    case Elementwise::subtract:
    case Elementwise::squared_difference: return rule(a, b);
    case Elementwise::multiply: return rescale(a * b, by.output);
    case Elementwise::divide: {
      constexpr std::int32_t limit = ElementwiseMultipliers::dividend_limit;
      if (b == 0) return a * 256;
      const std::int32_t dividend = std::clamp(first, -limit, limit);
      return divide_away(b < 0 ? -dividend : dividend, std::abs(b) << ElementwiseMultipliers::dividend_bits);
    }
    case Elementwise::minimum: return std::min(first, second);
    case Elementwise::maximum: return std::max(first, second);
    case Elementwise::prelu: break;
  }
  return a < 0 ? rescale(a * b, by.output) : first;
}

template <FloatType T, class Layout>
auto combination(Elementwise kind, const Activation& activation, const View<const T, Layout>& a,
                 const View<const T, Layout>& b, const Quantization& /*output*/) {
  // OpenCL allows a division 2.5 ulp, and a squared difference rounds twice. The others are correctly rounded even by
  // way of a wider type.
  const bool exact = kind != Elementwise::divide && kind != Elementwise::squared_difference;
  return [=](const Position& p) {
    const double value = combine(kind, widen(broadcast(a, p)), widen(broadcast(b, p)));
    if (exact && activation.is_clamp()) return exactly<T>(evaluate(activation, value));
    return roughly<T>(value, (exact ? 1 : 5) * u * std::fabs(value), activation);
  };
}

template <QuantizedType T, class Layout>
auto combination(Elementwise kind, const Activation& activation, const View<const T, Layout>& a,
                 const View<const T, Layout>& b, const Quantization& output) {
  const Bounds<std::int32_t> limits = stored_bounds<T>(activation, output);
  const CommonScaleRule rule(kind, a.quantization(), b.quantization(), output, limits);
  return [=](const Position& p) {
    const auto steps = [&](const View<const T, Layout>& x) { return broadcast(x, p) - x.quantization().zero_point; };
    return stored(combine(kind, steps(a), steps(b), rule), output, limits);
  };
}

}  // namespace oracle

template <class T, class Layout>
struct ElementwiseImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, Elementwise kind, const Activation& activation,
                  const View<const T, Layout>& a, const View<const T, Layout>& b, const View<T, Layout>& y) {
    oracle::fill(y, oracle::combination(kind, activation, a, b, y.quantization()));
  }
};

}  // namespace detail

namespace reference {

/// Of `elementwise`, and of the function that `kind` names.
template <detail::ComputeInputOn<Reference> A, detail::InputLike<A, Reference> B, detail::DescribedLike<A> Y>
Definition definition(Elementwise kind, const ElementwiseParams& params, const A& a, const B& b, const Y& y) {
  const detail::FloatScope scope;
  detail::require(validate(kind, params, a, b, y));
  return detail::oracle::define(y, detail::oracle::combination(kind, params.activation, a.const_view(), b.const_view(),
                                                               detail::describe(y).quantization));
}

}  // namespace reference
}  // namespace lathe
