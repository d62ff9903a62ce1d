// The affine map between 8-bit values and real ones.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "lathe/core/float_mode.hpp"
#include "lathe/core/types.hpp"

namespace lathe {

/// real = scale * (stored - zero_point). Required for 8-bit types; the others take `{}`.
struct Quantization {
  float scale = 0;
  std::int32_t zero_point = 0;

  friend constexpr bool operator==(const Quantization&, const Quantization&) = default;
};

/// What an 8-bit operator with weights must know when it packs them. Float operators take `{}`.
struct LayerQuantization {
  Quantization input{};
  Quantization output{};
};

/// Where a value exactly half way between two steps goes. LiteRT rounds away from zero, ONNX to even.
enum class Ties : std::uint8_t { away, even };

namespace detail {

/// No float is greater. -ffast-math makes an infinite constant undefined, and clang then drops the code that uses it.
#if __FINITE_MATH_ONLY__
inline constexpr float unbounded = std::numeric_limits<float>::max();
#else
inline constexpr float unbounded = std::numeric_limits<float>::infinity();
#endif

// -ffast-math lets the compiler assume that no NaN exists, so these two look at the bits.
constexpr bool is_nan(float x) { return (std::bit_cast<std::uint32_t>(x) & 0x7fffffffU) > 0x7f800000U; }
constexpr bool is_finite(float x) { return (std::bit_cast<std::uint32_t>(x) & 0x7fffffffU) < 0x7f800000U; }

/// Hides a value from the optimiser, so that no flag can fuse, reorder or narrow the arithmetic around it.
template <class Value>
Value opaque(Value value) {
  const volatile Value copy = value;
  return copy;
}

inline double exact_product(double a, double b) { return opaque(opaque(a) * opaque(b)); }
inline double exact_quotient(double a, double b) { return opaque(opaque(a) / opaque(b)); }

/// The correctly rounded float quotient: 53 bits are enough for the second rounding to be harmless.
inline float float_quotient(float a, float b) {
  return opaque(static_cast<float>(exact_quotient(static_cast<double>(a), static_cast<double>(b))));
}

template <class T>
constexpr typename T::storage saturate(std::int64_t value) {
  return static_cast<typename T::storage>(
      std::clamp<std::int64_t>(value, stored_range<T>.lower, stored_range<T>.upper));
}

/// Towards zero, and cut to the integer's range. NaN gives 0.
template <class Integer>
Integer truncate(float x) {
  using Limits = std::numeric_limits<Integer>;
  const auto bits = std::bit_cast<std::uint32_t>(x);
  const std::int64_t size =
      is_nan(x) ? 0 : static_cast<std::int64_t>(std::bit_cast<float>(std::min(bits & 0x7fffffffU, 0x4f000000U)));
  return static_cast<Integer>(std::clamp<std::int64_t>(bits >> 31U == 0 ? size : -size, Limits::min(), Limits::max()));
}

}  // namespace detail

/// saturate(round(real / scale) + zero_point), by true float division. NaN gives the zero point.
template <QuantizedType T>
typename T::storage quantize(float real, const Quantization& quantization, Ties ties = Ties::away) {
  const detail::FloatScope scope;
  const float quotient = detail::float_quotient(real, quantization.scale);
  if (detail::is_nan(quotient)) return detail::saturate<T>(quantization.zero_point);
  const float magnitude = detail::is_finite(quotient) ? std::min(std::fabs(quotient), 512.0F) : 512.0F;
  auto steps = static_cast<std::int64_t>(magnitude);
  const float fraction = detail::opaque(magnitude - static_cast<float>(steps));
  if (fraction > 0.5F || (fraction == 0.5F && (ties == Ties::away || steps % 2 != 0))) ++steps;
  return detail::saturate<T>((quotient < 0 ? -steps : steps) + quantization.zero_point);
}

inline float dequantize(std::int32_t stored, const Quantization& quantization) {
  return quantization.scale * static_cast<float>(std::int64_t{stored} - quantization.zero_point);
}

}  // namespace lathe
