// What lies around an image, for `fill_border` and `pad`.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <variant>

#include "lathe/core/check.hpp"

namespace lathe {

/// With a border of two around `1 2 3`:
enum class Border : std::uint8_t {
  constant,   ///< v v 1 2 3 v v
  replicate,  ///< 1 1 1 2 3 3 3
  reflect,    ///< 3 2 1 2 3 2 1
  symmetric,  ///< 2 1 1 2 3 3 2
};

/// A number that an 8-bit view quantises before storing it: `RealValue{0}` is its zero point.
struct RealValue {
  float value = 0;
};

/// A number that is stored as it is.
struct StoredValue {
  std::int32_t value = 0;
};

using BorderValue = std::variant<RealValue, StoredValue>;

namespace detail {

/// The interior cell that cell `i` copies. A border wider than the interior goes on reflecting, as NumPy's does.
constexpr std::int64_t border_source(Border mode, Range interior, std::int64_t i) {
  const std::int64_t size = interior.size();
  if (mode == Border::replicate || size == 1) return std::clamp(i, interior.begin, interior.end - 1);
  const std::int64_t repeat = mode == Border::symmetric ? 1 : 0;
  const std::int64_t period = 2 * (size - 1 + repeat);
  const std::int64_t phase = (i - interior.begin) - floor_div(i - interior.begin, period) * period;
  return interior.begin + (phase < size ? phase : period - repeat - phase);
}

LATHE_COMPACT inline void check_border(Check& check, Border mode, const BorderValue& given, const TypeInfo& type) {
  check.enumerator("mode", mode, Border::symmetric);
  const auto* const stored = std::get_if<StoredValue>(&given);
  const auto* const real = std::get_if<RealValue>(&given);
  const double value = stored != nullptr ? stored->value : static_cast<double>(real->value);
  check.that(mode == Border::constant || value == 0, "value is for a constant border alone, got ", value);
  if (type.floating || (type.quantized && real != nullptr)) return;
  check.that((real == nullptr || is_finite(real->value)) && type.range.lower <= value && value <= type.range.upper &&
                 value == std::trunc(value),
             "value must be an integer from ", type.range.lower, " to ", type.range.upper, ", got ", value);
}

template <class T>
typename T::storage border_constant(const BorderValue& given, const Quantization& quantization) {
  using Element = typename T::storage;
  if (const auto* const real = std::get_if<RealValue>(&given)) {
    if constexpr (QuantizedType<T>) return quantize<T>(real->value, quantization);
    return static_cast<Element>(real->value);
  }
  using Number = std::conditional_t<FloatType<T>, float, Element>;
  return static_cast<Number>(std::get_if<StoredValue>(&given)->value);
}

}  // namespace detail
}  // namespace lathe
