#pragma once

#include <fp16.h>

#include <cstdint>

namespace lathe {

/// An IEEE 754 binary16 number, for storage: arithmetic on it happens in `float`.
/// It may alias anything, so F16 views can wrap buffers of `uint16_t`, `_Float16` or `__fp16`.
class [[gnu::may_alias]] Half {
 public:
  Half() = default;

  /// Rounds to nearest, ties to even.
  Half(float value) noexcept : bits_(fp16_ieee_from_fp32_value(value)) {}
  operator float() const noexcept { return fp16_ieee_to_fp32_value(bits_); }

  static constexpr Half from_bits(std::uint16_t bits) noexcept {
    Half half{};
    half.bits_ = bits;
    return half;
  }
  constexpr std::uint16_t bits() const noexcept { return bits_; }

 private:
  std::uint16_t bits_;
};

}  // namespace lathe
