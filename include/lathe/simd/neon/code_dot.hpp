#pragma once

#include <arm_neon.h>

#include "lathe/simd/neon/dot.hpp"
#include "lathe/simd/portable/code_dot.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

#if defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_MATMUL_INT8)

struct CodeDot : portable::CodeDot {
  static constexpr std::string_view name = "projection smmla";
  static constexpr bool signed_codes = true;
  static constexpr bool blocks_2x2 = true;

  /// The sums are those of one output with two rows, and then those of the next.
  LATHE_INLINE static Ints multiply_add_2x2(Ints sums, Ints input, Ints codes) {
    return simd::IntegerDot::multiply_add_2x2(sums, codes, input);
  }
};

#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)

struct CodeDot : portable::CodeDot {
  static constexpr std::string_view name = "projection sdot";
  static constexpr int span = 4;
  static constexpr bool signed_codes = true;

  LATHE_INLINE static Ints load(const std::int8_t* input) { return simd::load_bits<std::int32_t>(input); }

  template <int bits, int word>
  LATHE_INLINE static Ints multiply_add(Ints sums, Ints input, Ints codes) {
    return simd::IntegerDot::multiply_add<word, Side::right>(sums, input, codes);
  }
};

#else

/// Two products fit 16 bits, as the input is never -128.
struct CodeDot : portable::CodeDot {
  static constexpr std::string_view name = "projection smull";
  static constexpr bool signed_codes = true;

  template <int bits, int word>
  LATHE_INLINE static Ints multiply_add(Ints sums, Ints input, Ints codes) {
    const int8x16_t a = vreinterpretq_s8_s32(input);
    const int8x16_t b = vreinterpretq_s8_s32(codes);
    const int16x8_t low = vmull_s8(vget_low_s8(a), vget_low_s8(b));
#ifdef __aarch64__
    return vpadalq_s16(sums, vpaddq_s16(low, vmull_high_s8(a, b)));
#else
    const int16x8_t high = vmull_s8(vget_high_s8(a), vget_high_s8(b));
    return vpadalq_s16(sums, vcombine_s16(vpadd_s16(vget_low_s16(low), vget_high_s16(low)),
                                          vpadd_s16(vget_low_s16(high), vget_high_s16(high))));
#endif
  }
};

#endif

}  // namespace lathe::detail::inline LATHE_ISA::simd
