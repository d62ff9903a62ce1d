// Real numbers in integer arithmetic, which every CPU and GPU does alike. kernels_cl/base/soft_float.h does the same.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>

namespace lathe::detail {

/// What formulas that serve both one 32-bit integer and a vector of them need, beyond operators.
struct OneLane {
  using Int = std::int32_t;

  /// a b / 2^31, rounded, for b >= 0.
  static Int high(Int a, Int b) { return static_cast<Int>((std::int64_t{a} * b + (1 << 30)) >> 31); }
  static Int left(Int a, Int bits) { return a << bits; }
  static Int right(Int a, Int bits) { return a >> bits; }
  static Int min(Int a, Int b) { return std::min(a, b); }
  static Int max(Int a, Int b) { return std::max(a, b); }
  static Int abs(Int a) { return std::abs(a); }
  /// The shift that takes a positive number to 2^30 or more.
  static Int headroom(Int a) { return std::countl_zero(static_cast<std::uint32_t>(a)) - 1; }
};

/// 2^30 / sqrt(x / 2^31) to 21 bits, for x >= 2^30: a cubic, and one of Newton's steps.
template <class Lanes, class Int>
Int inverse_root(Int x) {
  Int y = Lanes::high(Int(-513610060), x) + Int(1605529123);
  y = Lanes::high(y, x) - Int(1954021463);
  y = (Lanes::high(y, x) + Int(1398716148)) << 1;
  return y + Lanes::high((Int(1 << 29) - Lanes::high(Lanes::high(y, x), y)) << 1, y);
}

/// 2^31 / sqrt(2)
inline constexpr std::int32_t root_of_half = 1518500250;

/// mantissa 2^exponent, to about 60 bits. It neither overflows nor underflows.
struct SoftFloat {
  std::int64_t mantissa = 0;  ///< From 2^61 to under 2^62 in size, or 0.
  std::int64_t exponent = -(1 << 20);

  [[gnu::noinline]] static SoftFloat of(std::int64_t value, std::int64_t exponent = 0) {
    if (value == 0) return {};
    const int shift = std::countl_zero(static_cast<std::uint64_t>(std::abs(value))) - 2;
    return {shift < 0 ? value / 2 : value << shift, exponent - shift};
  }

  /// By its bits, so that no mode flushes it.
  static SoftFloat real(float value) { return decode(std::bit_cast<std::int32_t>(value)); }

  /// The last exponent is one like any other.
  static SoftFloat decode(std::int32_t bits) {
    const std::int32_t exponent = std::max(bits >> 23 & 255, 1);
    const std::int32_t size = (bits & 0x7fffffff) - ((exponent - 1) << 23);
    return of(bits < 0 ? -size : size, exponent - 150);
  }

  SoftFloat operator-() const { return {-mantissa, exponent}; }
  SoftFloat operator-(SoftFloat other) const { return *this + -other; }

  SoftFloat operator+(SoftFloat other) const {
    const std::int64_t top = std::max(exponent, other.exponent);
    return of(in_units_of(top) + other.in_units_of(top), top);
  }

  [[gnu::noinline]] SoftFloat operator*(SoftFloat other) const {
    // 32-bit targets have no __int128.
    constexpr std::int64_t low = 0x7fffffff;
    const std::int64_t a = std::abs(mantissa);
    const std::int64_t b = std::abs(other.mantissa);
    const std::int64_t size = (a >> 31) * (b >> 31) + (((a >> 31) * (b & low) + (a & low) * (b >> 31)) >> 31);
    return of((mantissa ^ other.mantissa) < 0 ? -size : size, exponent + other.exponent + 62);
  }

  /// Of a number that is not negative. For 0 it is 0.
  [[gnu::noinline]] SoftFloat inverse_root() const {
    if (mantissa == 0) return {};
    const std::int32_t first = detail::inverse_root<OneLane>(static_cast<std::int32_t>(mantissa >> 31));
    SoftFloat y = of((exponent & 1) == 0 ? first : OneLane::high(first, root_of_half), -61 - (exponent >> 1));
    for (int step = 0; step < 2; ++step) y = y + y * (of(1) - *this * y * y) * of(1, -1);
    return y;
  }

  /// To the 53 bits of a double.
  SoftFloat shortened() const { return of(((mantissa >> 8) + 1) >> 1, exponent + 9); }

  /// Rounded to so many fractional bits, with ties up, and then cut to +-limit.
  std::int32_t fixed(std::int64_t bits, std::int32_t limit) const {
    const std::int64_t rounded = (in_units_of(std::max(-bits - 1, exponent)) + 1) >> 1;
    return static_cast<std::int32_t>(std::clamp<std::int64_t>(rounded, -limit, limit));
  }

 private:
  std::int64_t in_units_of(std::int64_t power) const {
    return mantissa >> std::min<std::int64_t>(power - exponent, 63);
  }
};

}  // namespace lathe::detail
