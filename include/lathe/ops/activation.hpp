#pragma once

#include <limits>

#include "lathe/core/check.hpp"
#include "lathe/core/quantization.hpp"

namespace lathe {

/// What an operator applies to its result before storing it. Clamps propagate NaN.
class Activation {
 public:
  constexpr Activation() = default;

  static constexpr Activation none() { return {}; }
  static constexpr Activation relu() { return clamp(0, infinity); }
  static constexpr Activation relu6() { return clamp(0, 6); }

  /// The bounds are real values, for 8-bit types too.
  static constexpr Activation clamp(float lower, float upper) {
    Activation activation;
    activation.lower_ = lower;
    activation.upper_ = upper;
    return activation;
  }

  constexpr float lower() const { return lower_; }
  constexpr float upper() const { return upper_; }

  friend constexpr bool operator==(const Activation&, const Activation&) = default;

 private:
  static constexpr float infinity = std::numeric_limits<float>::infinity();

  float lower_ = -infinity;
  float upper_ = infinity;
};

namespace detail {

inline bool check_activation(Check& check, const Activation& activation) {
  return check.that(
      !is_nan(activation.lower()) && !is_nan(activation.upper()) && activation.lower() <= activation.upper(),
      "activation needs lower <= upper, got ", activation.lower(), " and ", activation.upper());
}

/// A clamp's bounds as stored values, cut to the type's range.
template <QuantizedType T>
Bounds<std::int32_t> stored_bounds(const Activation& activation, const Quantization& output) {
  return {quantize<T>(activation.lower(), output), quantize<T>(activation.upper(), output)};
}

}  // namespace detail
}  // namespace lathe
