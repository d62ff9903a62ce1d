// The integer arithmetic that defines every 8-bit result. docs/numerics.md states the same formulas.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "lathe/core/quantization.hpp"

namespace lathe::detail {

/// A real factor, not negative, as `mantissa * 2^(exponent - 31)`.
struct Multiplier {
  std::int32_t mantissa = 0;  ///< In [2^30, 2^31), or 0 for a factor under 2^-32.
  std::int32_t exponent = 0;  ///< In [-31, 31].

  [[gnu::noinline]] static Multiplier from(double factor) {
    // From 2^30 up, every sum but 0 saturates whatever it is stored in.
    if (factor >= 0x1p30) return {1 << 30, 31};
    int exponent = 0;
    std::int64_t mantissa = std::llround(std::frexp(factor, &exponent) * 0x1p31);
    if (mantissa == std::int64_t{1} << 31) {
      mantissa /= 2;
      ++exponent;
    }
    if (exponent < -31) return {};
    return {static_cast<std::int32_t>(mantissa), exponent};
  }

  constexpr int left_shift() const { return std::max(exponent, 0); }
  constexpr int right_shift() const { return std::max(-exponent, 0); }
};

/// numerator / denominator to nearest, ties away from zero. The denominator is positive.
constexpr std::int64_t divide_away(std::int64_t numerator, std::int64_t denominator) {
  return (numerator + (numerator < 0 ? -(denominator / 2) : denominator / 2)) / denominator;
}

/// x * multiplier as LiteRT's reference kernels round it: to 31 fractional bits with ties up, then away from zero.
/// `x` has up to 33 bits, as a sum and a bias have together.
constexpr std::int32_t rescale(std::int64_t x, Multiplier multiplier) {
  const std::int64_t shifted =
      multiplier.exponent < 0 ? x : saturate<S32>(x * (std::int64_t{1} << multiplier.exponent));
  const std::int64_t high = (shifted * multiplier.mantissa + (1 << 30)) >> 31;
  return static_cast<std::int32_t>(divide_away(high, std::int64_t{1} << multiplier.right_shift()));
}

/// x * multiplier with a single rounding, away from zero, for a sum of any length. Results saturate at +-2^30.
constexpr std::int32_t rescale_once(std::int64_t x, Multiplier multiplier) {
  constexpr std::uint64_t limit = 1U << 30U;
  const auto magnitude = static_cast<std::uint64_t>(x < 0 ? -x : x);
  const auto mantissa = static_cast<std::uint64_t>(multiplier.mantissa);
  const auto shift = static_cast<unsigned>(31 - multiplier.exponent);

  // The product has up to 94 bits, and 32-bit targets have no __int128: it is high * 2^32 + low.
  const std::uint64_t high = (magnitude >> 32U) * mantissa;
  const std::uint64_t low = (magnitude & 0xffffffffU) * mantissa;
  const std::uint64_t half = (std::uint64_t{1} << shift) >> 1U;
  std::uint64_t rounded = limit;
  if (shift >= 32) {
    rounded = (high + ((low + half) >> 32U)) >> (shift - 32);
  } else if (high == 0) {
    rounded = (low + half) >> shift;
  }
  const auto result = static_cast<std::int32_t>(std::min(rounded, limit));
  return x < 0 ? -result : result;
}

/// The factor that takes a sum of `count` values (stored - zero_point) to their mean in the output's steps.
inline Multiplier mean_multiplier(const Quantization& input, const Quantization& output, std::int64_t count = 1) {
  const double divisor = exact_product(static_cast<double>(output.scale), static_cast<double>(count));
  return Multiplier::from(exact_quotient(static_cast<double>(input.scale), divisor));
}

/// The factor that takes a sum of (stored - zero_point)^2 to the output's steps.
inline Multiplier square_multiplier(const Quantization& input, const Quantization& output) {
  const auto scale = static_cast<double>(input.scale);
  return Multiplier::from(exact_quotient(exact_product(scale, scale), static_cast<double>(output.scale)));
}

/// The stored mean of `count` stored values that add up to `sum`. With a count of 1 it requantises one value.
template <QuantizedType T>
typename T::storage quantized_mean(std::int64_t sum, std::int64_t count, const Quantization& input,
                                   const Quantization& output) {
  if (input == output) return saturate<T>(divide_away(sum, count));
  const std::int64_t centered = sum - count * input.zero_point;
  return saturate<T>(rescale_once(centered, mean_multiplier(input, output, count)) + output.zero_point);
}

}  // namespace lathe::detail
