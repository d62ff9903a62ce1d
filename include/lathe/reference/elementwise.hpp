#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "lathe/ops/elementwise.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

inline double combine(Elementwise kind, double a, double b) {
  switch (kind) {
    case Elementwise::add: return a + b;
    case Elementwise::subtract: return a - b;
    case Elementwise::multiply: return a * b;
    case Elementwise::divide: return a / b;
    case Elementwise::minimum: return std::isnan(b) ? b : std::min(a, b);
    case Elementwise::maximum: return std::isnan(b) ? b : std::max(a, b);
    case Elementwise::squared_difference: return (a - b) * (a - b);
    case Elementwise::power: return std::pow(a, b);
    case Elementwise::floor_divide: return std::floor(a / b);
    case Elementwise::floor_modulo: {
      const double rest = std::fmod(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case Elementwise::prelu: break;
  }
  return a < 0 ? a * b : a;
}

/// The same on `S32`. The result is right modulo 2^32.
inline std::int64_t combine_integers(Elementwise kind, std::int64_t a, std::int64_t b) {
  const auto times = [](std::int64_t x, std::int64_t y) -> std::int64_t {
    return static_cast<std::int32_t>(static_cast<std::uint32_t>(x) * static_cast<std::uint32_t>(y));
  };
  const auto floor_quotient = [&] { return b < 0 ? floor_div(-a, -b) : floor_div(a, b); };
  switch (kind) {
    case Elementwise::add: return a + b;
    case Elementwise::subtract: return a - b;
    case Elementwise::multiply: return a * b;
    case Elementwise::divide: return b == 0 ? 0 : a / b;
    case Elementwise::minimum: return std::min(a, b);
    case Elementwise::maximum: return std::max(a, b);
    case Elementwise::squared_difference: return times(a - b, a - b);
    case Elementwise::prelu: return a < 0 ? a * b : a;
    case Elementwise::floor_divide: return b == 0 ? 0 : floor_quotient();
    case Elementwise::floor_modulo: return b == 0 ? 0 : a - b * floor_quotient();
    case Elementwise::power: break;
  }
  if (b < 0 && a != 1 && a != -1) return 0;
  std::int64_t power = 1;
  for (int bit = 31; bit >= 0; --bit) power = times(times(power, power), (b >> bit & 1) != 0 ? a : 1);
  return power;
}

/// How far F32 arithmetic may be off, in roundings; 0 if the result is correctly rounded even by way of a wider type.
inline double roundings(Elementwise kind, double value) {
  switch (kind) {
    case Elementwise::divide:  // OpenCL allows it 2.5 ulp.
    case Elementwise::squared_difference: return 5;
    case Elementwise::power: return value == 0 ? 32 : 32 + 6 * std::fabs(std::log(std::fabs(value)));
    case Elementwise::floor_divide: return std::fabs(value) < 0x1p20 ? 0 : 8 + 0x1p24 / std::fabs(value);
    default: return 0;
  }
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
    default: break;
  }
  return a < 0 ? rescale(a * b, by.output) : first;
}

template <FloatType T, class Layout>
auto combination(Elementwise kind, const Activation& activation, const View<const T, Layout>& a,
                 const View<const T, Layout>& b, const Quantization& /*output*/) {
  return [=](const Position& p) {
    const double value = combine(kind, widen(broadcast(a, p)), widen(broadcast(b, p)));
    const double error = roundings(kind, value);
    if (error == 0 && activation.is_clamp()) return exactly<T>(evaluate(activation, value));
    return roughly<T>(value, std::max(error, 1.0) * u * std::fabs(value), activation);
  };
}

template <class Layout>
auto combination(Elementwise kind, const Activation& activation, const View<const S32, Layout>& a,
                 const View<const S32, Layout>& b, const Quantization& /*output*/) {
  return [=](const Position& p) {
    return stored(static_cast<std::int32_t>(combine_integers(kind, broadcast(a, p), broadcast(b, p))), {},
                  integer_bounds(activation));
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
template <detail::ArithmeticInputOn<Reference> A, detail::InputLike<A, Reference> B, detail::DescribedLike<A> Y>
Definition definition(Elementwise kind, const ElementwiseParams& params, const A& a, const B& b, const Y& y) {
  const detail::FloatScope scope;
  detail::require(validate(kind, params, a, b, y));
  return detail::oracle::define(y, detail::oracle::combination(kind, params.activation, a.const_view(), b.const_view(),
                                                               detail::describe(y).quantization));
}

}  // namespace reference
}  // namespace lathe
