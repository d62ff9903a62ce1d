// One output element as the numerics contract defines it, and the pieces that the operators' definitions share.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/rescale.hpp"
#include "lathe/ops/activation.hpp"
#include "lathe/reference/backend.hpp"

namespace lathe {
namespace detail::oracle {

/// The unit roundoff of F32, in which every back end sums.
inline constexpr double u = 0x1p-24;
inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// The power of two that would follow the greatest finite `float` or `Half`. What rounds to it becomes infinity.
template <class Stored>
inline constexpr double overflow = std::same_as<Stored, Half> ? 0x1p16 : 0x1p128;

/// The distance between neighbouring values around a magnitude; past the type's range, between its last two.
template <OneOf<float, Half> Stored>
double spacing(double magnitude) {
  constexpr bool half = std::same_as<Stored, Half>;
  const double within = std::max(std::min(overflow<Stored> / 2, magnitude), half ? 0x1p-14 : 0x1p-126);
  return std::ldexp(1.0, std::ilogb(within) - (half ? 10 : 23));
}

template <class Stored>
double widen(Stored stored) {
  if constexpr (std::same_as<Stored, Half>) {
    return static_cast<double>(static_cast<float>(stored));
  } else {
    return static_cast<double>(stored);
  }
}

/// Rounds once: to even for floats, away from zero for integers. Through `float`, F16 would be rounded twice.
template <class Stored>
Stored narrow(double value) {
  if constexpr (std::integral<Stored>) {
    return static_cast<Stored>(std::llround(value));
  } else if constexpr (std::same_as<Stored, Half>) {
    const double step = spacing<Half>(std::fabs(value));
    return static_cast<float>(std::nearbyint(value / step) * step);
  } else {
    return static_cast<float>(value);
  }
}

/// How far a stored number is from `value`. A NaN matches a NaN alone; an infinity stands for `overflow` and above.
template <class Stored>
double distance(Stored stored, double value) {
  const double actual = widen(stored);
  if (std::isnan(actual) || std::isnan(value)) return std::isnan(actual) == std::isnan(value) ? 0 : infinity;
  if (std::isinf(actual)) return std::max(overflow<Stored> - (actual > 0 ? value : -value), 0.0);
  return std::fabs(actual - value);
}

}  // namespace detail::oracle

namespace reference {

/// What one output element must hold.
struct Expected {
  /// A real number for floats, a stored one for the other types.
  double value = 0;
  /// How far from `value` a back end may be, the output's own rounding included. 0 where the result is exact.
  double error = 0;
  /// The value before the activation, to which Winograd's error is relative.
  double unclamped = value;
  /// What stands for `error` if `Algorithm::automatic` has chosen Winograd's algorithm.
  std::optional<double> winograd_error{};
  /// That algorithm's greatest relative error in the L2 norm.
  double winograd_limit = 1e-5;

  /// `actual` is an element of the output, in its storage type.
  template <class Stored>
  bool admits(Stored actual) const {
    return detail::oracle::distance(actual, value) <= error;
  }
};

/// One call's output, computed an element at a time and on demand, so that a large layer can be checked by sampling.
/// Each operator has an overload of `definition` that returns one. It refers to the memory of the call's inputs.
class Definition {
 public:
  Definition(const Shape<NHWC>& shape, std::function<Expected(const Position&)> element)
      : shape_(shape), element_(std::move(element)) {}

  Expected operator()(const Position& p) const {
    for (const Axis axis : NHWC::order) {
      if (p[axis] >= 0 && p[axis] < shape_[axis]) continue;
      detail::fail(detail::join({"Definition: the position ", detail::InOrder<Position>{p, NHWC::order},
                                 " is outside the output ", detail::InOrder<Shape<NHWC>>{shape_, NHWC::order}}));
    }
    const detail::FloatScope scope;
    return element_(p);
  }

 private:
  Shape<NHWC> shape_;
  std::function<Expected(const Position&)> element_;
};

}  // namespace reference

namespace detail::oracle {

using reference::Expected;

template <class Y, class Element>
reference::Definition define(const Y& y, Element element) {
  return {describe(y).shape, std::move(element)};
}

template <class T, class Layout, class Element>
void fill(const View<T, Layout>& y, const Element& element) {
  for_each_position(y.shape(), [&](const Position& p) { y[p] = narrow<typename T::storage>(element(p).value); });
}

/// The element that stands for `p` in a tensor whose axes of size 1 broadcast.
template <class Layout>
Position broadcast_position(const Shape<Layout>& shape, const Position& p) {
  Position source;  // Not `p` by value: gcc 13 lets a second call see what the first did to such an argument.
  for (const Axis axis : Layout::order) source[axis] = shape[axis] == 1 ? 0 : p[axis];
  return source;
}

template <class T, class Layout>
typename T::storage broadcast(const View<const T, Layout>& x, const Position& p) {
  return x[broadcast_position(x.shape(), p)];
}

/// Propagates NaN.
inline double clamp(double value, Bounds<double> bounds) { return std::clamp(value, bounds.lower, bounds.upper); }

/// A result that every back end rounds to the same stored number.
template <class T>
Expected exactly(double value) {
  return {widen(narrow<typename T::storage>(value))};
}

/// Whether an activation starts with a product by a parameter, which may be rounded.
inline bool scales_input(const Activation& activation) {
  using enum Activation::Kind;
  const Activation::Kind kind = activation.kind();
  return ((kind == linear || kind == hard_sigmoid) && activation.alpha() != 1) ||
         ((kind == tanh || kind == swish) && activation.beta() != 1);
}

/// A float result that F32 arithmetic may miss by `bound`, and that is then activated and rounded.
template <FloatType T>
Expected roughly(double unclamped, double bound, const Activation& activation = {}) {
  const double value = evaluate(activation, unclamped);
  double error = 0;
  if (scales_input(activation)) bound += u * std::fabs(unclamped);
  // A far-off sum is clamped to the very same bound by every back end.
  if (std::isfinite(unclamped) && bound > 0) {
    for (const double end : {evaluate(activation, unclamped - bound), evaluate(activation, unclamped + bound)}) {
      if (std::isnan(end) != std::isnan(value)) return {value, infinity, unclamped};  // A root of about 0.
      error = std::max(error, std::fabs(end - value));
    }
  }
  if (!std::isfinite(value)) return {value, 0, unclamped};
  // A function's own bound includes its rounding to F32.
  const bool rounds = activation.is_clamp() || std::same_as<T, F16>;
  if (!activation.is_clamp()) error += std::max(4 * spacing<float>(std::fabs(value) + error), 2e-7);
  if (rounds) error += spacing<typename T::storage>(std::fabs(value) + error) / 2;
  const double flushed_denormal = widen(std::numeric_limits<float>::min());
  return {value, error + flushed_denormal, unclamped};
}

/// An 8-bit result from its steps above the zero point.
inline Expected stored(std::int64_t steps, const Quantization& output, Bounds<std::int32_t> limits) {
  return {widen(std::clamp<std::int64_t>(steps + output.zero_point, limits.lower, limits.upper))};
}

/// The least or the greatest of some values, and its index: the first NaN, else the first tie.
struct Extreme {
  bool greatest = true;
  double value = 0;
  std::int64_t index = -1;

  void add(double candidate, std::int64_t at) {
    const bool better = std::isnan(candidate) || (greatest ? candidate > value : candidate < value);
    if (index < 0 || (better && !std::isnan(value))) {
      value = candidate;
      index = at;
    }
  }
};

/// A value that an operator selects from its input, in the output's quantisation.
template <class T>
Expected selected(double value, const Quantization& input, const Quantization& output) {
  if constexpr (QuantizedType<T>) {
    return {widen(quantized_mean<T>(static_cast<std::int64_t>(value), 1, input, output))};
  } else {
    return {value};
  }
}

/// The error of an F32 sum of any length is at most this, times the sum of the terms' magnitudes.
inline constexpr double sum_error = 64 * u;

/// The same for a sum of products. Long ones are summed in blocks, so the error stops growing just under 1e-5.
inline double product_sum_error(double terms) { return std::min(2 * std::sqrt(terms) + 8, 160.0) * u; }

}  // namespace detail::oracle
}  // namespace lathe
