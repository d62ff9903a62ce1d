// NEON multiplies by a lane, so the left operand arrives four words to a load and needs no broadcasts.
//
// A tile fills all 32 registers of AArch64. Given intrinsics, gcc hoists a step's loads above its arithmetic and spills
// to make room, so the multiply-adds are volatile statements, which stay in the order that they are written in.
#pragma once

#include <arm_neon.h>

#include "lathe/simd/portable/dot.hpp"
#include "lathe/simd/register_barrier.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {
namespace neon {

template <class Activation, class Weight>
struct DotBase : portable::DotBase<Activation, Weight> {
  /// Each row takes a register besides its sums.
  static constexpr int rows = registers == 32 ? 6 : 4;
  static constexpr int span = 4;

  /// One word, in the first lane.
  template <class Word>
  LATHE_INLINE static Vec<Word> load_word(const Word* word) {
#ifdef __aarch64__
    typename Vec<Word>::register_type v;
    asm("ldr %s0, %1" : "=w"(v) : "m"(*reinterpret_cast<const Array<std::uint8_t, 4>*>(word)));
    return v;
#else
    return Vec<Word>(simd::read<Word>(word));
#endif
  }
};

/// `smlal` and `fmlal` read one half of a register, so the first values of four words come before the second ones.
template <class Activation, class Weight>
struct DotOfHalfRegisters : DotBase<Activation, Weight> {
  using Words = Vec<typename DotBase<Activation, Weight>::Word>;

  static constexpr int slot(int column, int k) { return 4 * k + column; }

  LATHE_INLINE static Array<Words, 2> interleave(const Array<Vec<Activation>, 2>& lines) {
    const Shorts a = simd::cast<std::int16_t>(lines[0]);
    const Shorts b = simd::cast<std::int16_t>(lines[1]);
    return {simd::cast<typename Words::value_type>(Shorts(vcombine_s16(vget_low_s16(a), vget_low_s16(b)))),
            simd::cast<typename Words::value_type>(Shorts(vcombine_s16(vget_high_s16(a), vget_high_s16(b))))};
  }
};

#ifdef __aarch64__

/// Trades the second half of `a` for the first half of `b`, which takes two rows to two 2x2 blocks and back.
template <class Lane>
LATHE_INLINE void trade_halves(Vec<Lane>& a, Vec<Lane>& b) {
  typename Vec<Lane>::register_type first;
  typename Vec<Lane>::register_type second;
  asm volatile("zip1 %0.2d, %2.2d, %3.2d\n\tzip2 %1.2d, %2.2d, %3.2d"
               : "=&w"(first), "=w"(second)
               : "w"(+a.data), "w"(+b.data));
  a = first;
  b = second;
}

/// Two vectors by one instruction, where gcc would move one of two loads down to its use.
template <class Lane>
LATHE_INLINE Array<Vec<Lane>, 2> load_pair(const void* source) {
  typename Vec<Lane>::register_type first;
  typename Vec<Lane>::register_type second;
  asm volatile("ldp %q0, %q1, %2"
               : "=w"(first), "=w"(second)
               : "Q"(*static_cast<const Array<std::uint8_t, 2 * vector_bytes>*>(source)));
  return {first, second};
}

// By value: gcc keeps an array in memory if an asm statement names one of its elements.

LATHE_INLINE float32x4_t add_product(float32x4_t sums, float32x4_t a, float32x4_t b) {
  asm volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sums) : "w"(a), "w"(b));
  return sums;
}

LATHE_INLINE int32x4_t add_low_products(int32x4_t sums, int16x8_t a, int16x8_t b) {
  asm volatile("smlal %0.4s, %1.4h, %2.4h" : "+w"(sums) : "w"(a), "w"(b));
  return sums;
}

LATHE_INLINE int32x4_t add_high_products(int32x4_t sums, int16x8_t a, int16x8_t b) {
  asm volatile("smlal2 %0.4s, %1.8h, %2.8h" : "+w"(sums) : "w"(a), "w"(b));
  return sums;
}

#endif

}  // namespace neon

struct FloatDot : neon::DotBase<float, float> {
  static constexpr std::string_view name = "gemm fmla";

  template <int word, Side weights>
  LATHE_INLINE static Floats multiply_add(Floats sums, Floats left, Floats right) {
#ifdef __aarch64__
    asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sums.data) : "w"(right.data), "w"(left.data), "n"(word));
    return sums;
#else
    const float32x2_t pair = word < 2 ? vget_low_f32(left) : vget_high_f32(left);
    return vmlaq_lane_f32(sums.data, right.data, pair, word % 2);
#endif
  }
};

#if defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)

struct IntegerDot : neon::DotBase<std::int8_t, std::int8_t> {
#ifdef __ARM_FEATURE_MATMUL_INT8
  static constexpr std::string_view name = "gemm smmla";
  static constexpr bool blocks_2x2 = true;

  /// Each operand holds two words of one row or column, then two of the next. The sums are 2x2, row by row.
  LATHE_INLINE static Ints multiply_add_2x2(Ints sums, Ints left, Ints right) {
    asm volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums.data) : "w"(left.data), "w"(right.data));
    return sums;
  }

  LATHE_INLINE static void trade_halves(Ints& a, Ints& b) { neon::trade_halves(a, b); }
#else
  static constexpr std::string_view name = "gemm sdot";
#endif

  template <int word, Side weights>
  LATHE_INLINE static Ints multiply_add(Ints sums, Ints left, Ints right) {
    asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sums.data) : "w"(right.data), "w"(left.data), "n"(word));
    return sums;
  }

  LATHE_INLINE static Ints add_products(Ints sums, Ints inputs, Ints weights) {
    asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums.data) : "w"(inputs.data), "w"(weights.data));
    return sums;
  }
};

#else

struct IntegerDot : neon::DotOfHalfRegisters<std::int16_t, std::int16_t> {
  static constexpr std::string_view name = "gemm smlal";

  template <int word, Side weights>
  LATHE_INLINE static Ints multiply_add(Ints sums, Ints left, Ints right) {
#ifdef __aarch64__
    // A 16-bit lane can only be taken from the first 16 registers, which "x" asks for.
    asm volatile("smlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sums.data) : "w"(right.data), "x"(left.data), "n"(2 * word));
    asm volatile("smlal2 %0.4s, %1.8h, %2.h[%3]"
                 : "+w"(sums.data)
                 : "w"(right.data), "x"(left.data), "n"(2 * word + 1));
    return sums;
#else
    const int16x8_t a = vreinterpretq_s16_s32(left);
    const int16x8_t b = vreinterpretq_s16_s32(right);
    const int16x4_t half = word < 2 ? vget_low_s16(a) : vget_high_s16(a);
    return vmlal_lane_s16(vmlal_lane_s16(sums.data, vget_low_s16(b), half, 2 * word % 4), vget_high_s16(b), half,
                          2 * word % 4 + 1);
#endif
  }
};

#endif

#if defined(__aarch64__) && defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)

struct Bf16Dot : neon::DotBase<std::uint16_t, Bf16> {
  static constexpr std::string_view name = "gemm bfmmla";
  static constexpr bool blocks_2x2 = true;

  LATHE_INLINE static Floats multiply_add_2x2(Floats sums, Floats left, Floats right) {
    asm volatile("bfmmla %0.4s, %1.8h, %2.8h" : "+w"(sums.data) : "w"(left.data), "w"(right.data));
    return sums;
  }

  LATHE_INLINE static void trade_halves(Floats& a, Floats& b) { neon::trade_halves(a, b); }

  template <int word, Side weights>
  LATHE_INLINE static Floats multiply_add(Floats sums, Floats left, Floats right) {
    asm volatile("bfdot %0.4s, %1.8h, %2.2h[%3]" : "+w"(sums.data) : "w"(right.data), "w"(left.data), "n"(word));
    return sums;
  }
};

#endif

#ifdef __aarch64__

/// Vectors go in pairs, which halves the work of finding the inputs.
struct FloatTaps : portable::FloatTapsOf<2> {
  template <class Element>
  LATHE_INLINE static Operand load(Array<const Element*, 1> taps) {
    if constexpr (std::is_same_v<Element, float>) return neon::load_pair<float>(taps[0]);
    return FloatTapsOf::load<Element>({simd::register_barrier_arm(taps[0])});
  }

  LATHE_INLINE static void multiply_add(Operand& sums, const Operand& x, const Operand& w) {
    sums[0] = neon::add_product(sums[0], x[0], w[0]);
    sums[1] = neon::add_product(sums[1], x[1], w[1]);
  }
};

#endif

struct IntegerTaps : portable::TapsBase<std::int16_t, 1> {
  template <Byte Element>
  LATHE_INLINE static Shorts load(const Array<const Element*, 1>& taps) {
    return simd::load<std::int16_t>(taps[0]);
  }

  LATHE_INLINE static void multiply_add(Sums& sums, Shorts x, Shorts w) {
#ifdef __aarch64__
    sums[0] = neon::add_low_products(sums[0], x, w);
    sums[1] = neon::add_high_products(sums[1], x, w);
#else
    sums[0] = vmlal_s16(sums[0], vget_low_s16(x), vget_low_s16(w));
    sums[1] = vmlal_s16(sums[1], vget_high_s16(x), vget_high_s16(w));
#endif
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::simd
