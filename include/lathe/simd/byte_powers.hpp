// A number's powers from 0 to 255.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "lathe/simd/exp.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

// `pick_float(table, indices)` takes the entries that the low bits of the indices name.
#if defined(LATHE_SIMD_X86) && LATHE_VECTOR_BITS > 128
#define LATHE_SIMD_PICKS_FLOATS

using FloatTable = Array<float, lanes<float>>;

LATHE_INLINE Floats pick_float(const FloatTable& table, Ints indices) {
#if LATHE_VECTOR_BITS == 512
  return _mm512_permutexvar_ps(indices, simd::load_bits<float>(&table));
#else
  return _mm256_permutevar8x32_ps(simd::load_bits<float>(&table), indices);
#endif
}

#elif defined(LATHE_SIMD_NEON) && defined(__aarch64__)
#define LATHE_SIMD_PICKS_FLOATS

using FloatTable = Array<float, 16>;

LATHE_INLINE Floats pick_float(const FloatTable& table, Ints indices) {
  const Bytes bytes = simd::cast<std::uint8_t>(((indices & 15) * 0x04040404) | 0x03020100);
  return vreinterpretq_f32_u8(vqtbl4q_u8(vld1q_u8_x4(reinterpret_cast<const std::uint8_t*>(&table)), bytes));
}

#endif

/// 2^(-slope n), for the integers n whose bits a pack holds. A power under 2^-`reach` may be cut to 0.
class BytePowers {
 public:
  static constexpr int reach = 60;

#ifdef LATHE_SIMD_PICKS_FLOATS
  /// Whether the relative error stays within 3 ulp however small the power is. Otherwise it grows by an ulp or so each
  /// time that the power halves.
  static constexpr bool evenly_precise = true;

  /// Each digit of n picks a factor from a table.
  explicit BytePowers(double slope) {
    double factor = std::exp2(-slope);
    for (FloatTable& table : tables_.values) {
      double power = 1;
      for (float& entry : table.values) {
        entry = static_cast<float>(power);
        power = power * factor < 0x1p-62 ? 0 : power * factor;  // So that no product is a slow denormal.
      }
      factor = power;
    }
  }

  LATHE_INLINE Pack operator()(const Pack& exponents) const {
    const auto power = [this](Floats bits) LATHE_INLINE_BODY {
      const auto factor = [&](int digit) LATHE_INLINE_BODY {
        return simd::pick_float(tables_[digit], simd::cast<std::int32_t>(bits) >> (digit * digit_bits));
      };
      Floats product = factor(0);
      simd::unroll<digits - 1>([&](int i) { product *= factor(i + 1); });
      return product;
    };
    return simd::each(power, exponents);
  }

 private:
  static constexpr int digit_bits = std::countr_zero(sizeof(FloatTable) / sizeof(float)),
                       digits = (7 + digit_bits) / digit_bits;

  Array<FloatTable, digits> tables_{};
#else
  static constexpr bool evenly_precise = false;

  explicit BytePowers(double slope) : factor_(static_cast<float>(slope < 256 ? -slope : -256)) {}

  LATHE_INLINE Pack operator()(const Pack& exponents) const {
    const auto real = [](Floats bits) LATHE_INLINE_BODY { return xsimd::to_float(simd::cast<std::int32_t>(bits)); };
    return simd::exp2_of_negative(simd::each(real, exponents) * factor_);
  }

 private:
  float factor_;
#endif
};

}  // namespace lathe::detail::inline LATHE_ISA::simd
