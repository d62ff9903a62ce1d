// NEON multiplies by a lane, so the left operand arrives four words to a load and needs no broadcasts.
#pragma once

#include <arm_neon.h>

#include "lathe/simd/portable/dot.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {
namespace neon {

template <class Activation, class Weight>
struct DotBase : portable::DotBase<Activation, Weight> {
  /// Each row takes a register besides its sums.
  static constexpr int rows = registers == 32 ? 6 : 4;
  static constexpr int span = 4;
};

}  // namespace neon

struct FloatDot : neon::DotBase<float, float> {
  static constexpr std::string_view name = "fmla";

  template <int word, Side weights>
  LATHE_INLINE static Floats multiply_add(Floats sums, Floats left, Floats right) {
#ifdef __aarch64__
    return vfmaq_laneq_f32(sums.data, right.data, left.data, word);
#else
    const float32x2_t pair = word < 2 ? vget_low_f32(left) : vget_high_f32(left);
    return vmlaq_lane_f32(sums.data, right.data, pair, word % 2);
#endif
  }
};

#if defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)

struct IntegerDot : neon::DotBase<std::int8_t, std::int8_t> {
  static constexpr std::string_view name = "sdot";

  template <int word, Side weights>
  LATHE_INLINE static Ints multiply_add(Ints sums, Ints left, Ints right) {
    return vdotq_laneq_s32(sums.data, vreinterpretq_s8_s32(right), vreinterpretq_s8_s32(left), word);
  }
};

#else

struct IntegerDot : neon::DotBase<std::int16_t, std::int16_t> {
  static constexpr std::string_view name = "smlal";

  /// `smlal` reads one half of a register, so the first values of four words come before the second ones.
  static constexpr int slot(int column, int k) { return 4 * k + column; }

  LATHE_INLINE static Array<Ints, 2> interleave(const Array<Shorts, 2>& lines) {
    return {vreinterpretq_s32_s16(vcombine_s16(vget_low_s16(lines[0]), vget_low_s16(lines[1]))),
            vreinterpretq_s32_s16(vcombine_s16(vget_high_s16(lines[0]), vget_high_s16(lines[1])))};
  }

  template <int word, Side weights>
  LATHE_INLINE static Ints multiply_add(Ints sums, Ints left, Ints right) {
    const int16x8_t a = vreinterpretq_s16_s32(left);
    const int16x8_t b = vreinterpretq_s16_s32(right);
#ifdef __aarch64__
    return vmlal_high_laneq_s16(vmlal_laneq_s16(sums.data, vget_low_s16(b), a, 2 * word), b, a, 2 * word + 1);
#else
    const int16x4_t half = word < 2 ? vget_low_s16(a) : vget_high_s16(a);
    return vmlal_lane_s16(vmlal_lane_s16(sums.data, vget_low_s16(b), half, 2 * word % 4), vget_high_s16(b), half,
                          2 * word % 4 + 1);
#endif
  }
};

#endif

struct IntegerTaps : portable::TapsBase<std::int16_t, 1> {
  template <Byte Element>
  LATHE_INLINE static Shorts load(const Array<const Element*, 1>& taps) {
    return simd::load<std::int16_t>(taps[0]);
  }

  LATHE_INLINE static void multiply_add(Sums& sums, Shorts x, Shorts w) {
    sums[0] = vmlal_s16(sums[0], vget_low_s16(x), vget_low_s16(w));
#ifdef __aarch64__
    sums[1] = vmlal_high_s16(sums[1], x, w);
#else
    sums[1] = vmlal_s16(sums[1], vget_high_s16(x), vget_high_s16(w));
#endif
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::simd
