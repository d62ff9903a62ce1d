// A number's powers from 0 to 255.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "lathe/simd/exp.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// 2^(-slope n), for the integers n whose bits a pack holds. A power under 2^-`reach` may be cut to 0.
class BytePowers {
 public:
  static constexpr int reach = 60;

#if defined(LATHE_SIMD_X86) && LATHE_VECTOR_BITS > 128
  /// Whether the relative error stays within 3 ulp however small the power is. Otherwise it grows by an ulp or so each
  /// time that the power halves.
  static constexpr bool evenly_precise = true;

  /// Each digit of n picks one of a vector of factors.
  explicit BytePowers(double slope) {
    double factor = std::exp2(-slope);
    for (Array<float, lanes<float>>& table : tables_.values) {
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
      const auto factor = [&](int digit) LATHE_INLINE_BODY -> Floats {
        const Ints index = simd::cast<std::int32_t>(bits) >> (digit * digit_bits);
#if LATHE_VECTOR_BITS == 512
        return _mm512_permutexvar_ps(index, simd::load_bits<float>(&tables_[digit]));
#else
        return _mm256_permutevar8x32_ps(simd::load_bits<float>(&tables_[digit]), index);
#endif
      };
      Floats product = factor(0);
      simd::unroll<digits - 1>([&](int i) { product *= factor(i + 1); });
      return product;
    };
    return simd::each(power, exponents);
  }

 private:
  static constexpr int digit_bits = std::countr_zero(unsigned{lanes<float>}), digits = (7 + digit_bits) / digit_bits;

  Array<Array<float, lanes<float>>, digits> tables_{};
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
