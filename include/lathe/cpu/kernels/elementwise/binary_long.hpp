// Powers and floored divisions of floats, as a kernel of `map_elements`. Only `elementwise` holds their code.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "lathe/cpu/kernels/base/activation.hpp"
#include "lathe/cpu/kernels/elementwise/map.hpp"
#include "lathe/ops/elementwise.hpp"
#include "lathe/simd/functions.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Element>
struct LongFloatCombiner {
  Elementwise kind;
  Activation activation;

  void operator()(Element* y, std::int64_t count, const Element* a, const Element* b) const {
    const auto kernel = [this](auto... arguments) { this->combine(arguments...); };
    if (activation == Activation::none()) return in_whole_steps<simd::Pack::lanes>(y, count, kernel, a, b);
    constexpr int chunk = 512;
    Buffer<float, chunk> results;
    for (std::int64_t i = 0; i < count; i += chunk) {
      const std::int64_t some = std::min<std::int64_t>(count - i, chunk);
      in_whole_steps<simd::Pack::lanes>(results.data(), some, kernel, a + i, b + i);
      activate_row(y + i, results.data(), some, activation);
    }
  }

 private:
  template <class Out>
  LATHE_KERNEL void combine(Out* y, std::int64_t count, const Element* first, const Element* second) const {
    for (std::int64_t i = 0; i < count; i += simd::Pack::lanes) {
      const simd::Pack a = simd::next_pack(first + i);
      const simd::Pack b = simd::next_pack(second + i);
      simd::append_pack(
          y + i, kind == Elementwise::power ? simd::power(a, b) : floored(a, b, kind == Elementwise::floor_modulo));
    }
  }

  /// A rounded quotient has the floor of the exact one unless it is whole. Then a fused product shows which side that
  /// is on, and gives the remainder with one rounding.
  LATHE_INLINE static simd::Pack floored(const simd::Pack& a, const simd::Pack& b, bool modulo) {
    using simd::Floats, simd::Ints;
    const simd::Pack guess =
        simd::each([](Floats over, Floats under) { return simd::floor(simd::divide(over, under)); }, a, b);
    const auto settle = [modulo](Floats over, Floats under, Floats floor) {
      const Floats rest = simd::fma(-floor, under, over);
      const Floats quotient =
          xsimd::select(simd::with_sign_of(under, Floats(1)) * rest < Floats(0), floor - Floats(1), floor);
      return modulo ? simd::fma(-quotient, under, over) : quotient;
    };
    const auto unsure = [&](int k) {
      if constexpr (!simd::has_fma) return Ints(-1);
      return (Ints(std::bit_cast<std::int32_t>(0x1p23F)) - simd::size_bits(guess[k])) |
             simd::abnormal(xsimd::abs(b[k]));
    };
    return simd::mend(simd::each(settle, a, b, guess), unsure, [&](int k, int lane) {
      const auto over = static_cast<double>(simd::to_array(a[k])[lane]);
      const auto under = static_cast<double>(simd::to_array(b[k])[lane]);
      if (!modulo) return static_cast<float>(std::floor(over / under));
      const double rest = std::fmod(over, under);
      return static_cast<float>(rest != 0 && (rest < 0) != (under < 0) ? rest + under : rest);
    });
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
