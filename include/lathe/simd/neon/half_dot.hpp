// Products of halves as they are stored: into F16 sums, and with `fmlal` into F32 ones.
#pragma once

#include <arm_neon.h>

#include "lathe/simd/halves.hpp"
#include "lathe/simd/neon/dot.hpp"

#ifdef __aarch64__

namespace lathe::detail::inline LATHE_ISA::simd {

#ifdef __ARM_FEATURE_FP16_VECTOR_ARITHMETIC

/// Eight F16 sums, with what kernels use of `Floats`. They are rounded from floats, and stored as halves or as floats.
struct HalfSums {
  static constexpr int size = 8;
  Halves data;

  HalfSums() = default;
  LATHE_INLINE HalfSums(Halves v) : data(v) {}
  LATHE_INLINE explicit HalfSums(float all) : data(vdupq_n_f16(static_cast<float16_t>(all))) {}
  LATHE_INLINE HalfSums(Floats low, Floats high) : data(vcvt_high_f16_f32(vcvt_f16_f32(low), high)) {}

  LATHE_INLINE Array<Floats, 2> widen() const { return {vcvt_f32_f16(vget_low_f16(data)), vcvt_high_f32_f16(data)}; }

  LATHE_INLINE void operator+=(HalfSums other) { data = vaddq_f16(data, other.data); }
  LATHE_INLINE friend HalfSums operator+(HalfSums a, HalfSums b) { return vaddq_f16(a.data, b.data); }
  LATHE_INLINE friend HalfSums operator-(HalfSums a, HalfSums b) { return vsubq_f16(a.data, b.data); }
  LATHE_INLINE friend HalfSums abs(HalfSums v) { return vabsq_f16(v.data); }
};

LATHE_INLINE HalfSums fma(HalfSums a, HalfSums b, HalfSums c) { return vfmaq_f16(c.data, a.data, b.data); }

LATHE_INLINE HalfSums clamp(HalfSums v, HalfSums lower, HalfSums upper) {
  return halves::clamp(v.data, lower.data, upper.data);
}

LATHE_INLINE void store(Half* destination, HalfSums v, Whole /*count*/ = {}) {
  simd::store_bits(destination, Shorts(vreinterpretq_s16_f16(v.data)));
}

LATHE_INLINE void store(float* destination, HalfSums v, Whole /*count*/ = {}) {
  const Array<Floats, 2> both = v.widen();
  simd::store(destination, both[0]);
  simd::store(destination + lanes<float>, both[1]);
}

/// Eight columns take two vectors of the right operand for a word: its first values, and then its second ones.
struct HalfDot : neon::DotBase<std::uint16_t, Half> {
  static constexpr std::string_view name = "gemm fmla f16";
  using Sums = HalfSums;

  static constexpr int slot(int column, int k) { return 8 * k + column; }

  LATHE_INLINE static Array<Floats, 2> interleave(const Array<Vec<std::uint16_t>, 2>& lines) {
    return {simd::cast<float>(lines[0]), simd::cast<float>(lines[1])};
  }

  /// It counts values, and not words. A 16-bit lane can only be taken from the first 16 registers, which "x" asks for.
  template <int value, Side weights>
  LATHE_INLINE static HalfSums multiply_add(HalfSums sums, Floats left, Floats right) {
    asm volatile("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(sums.data) : "w"(right.data), "x"(left.data), "n"(value));
    return sums;
  }
};

template <int vectors>
struct HalfTaps : portable::TapsBase<Half, 1, vectors * lanes<Half>> {
  using Sums = Array<HalfSums, vectors>;
  using Operand = Array<Shorts, vectors>;
  static constexpr int outputs = 7;

  LATHE_INLINE static Operand load(const Array<const Half*, 1>& taps) {
    if constexpr (vectors == 2) {
      return neon::load_pair<std::int16_t>(taps[0]);
    } else {
      return load_weights(taps[0]);
    }
  }

  LATHE_INLINE static Operand load_weights(const Half* weights) {
    Operand w;
    simd::unroll<vectors>([&](int v) { w[v] = simd::load_bits<std::int16_t>(weights + v * lanes<Half>); });
    return w;
  }

  LATHE_INLINE static Operand broadcast(const Half* weight) {
    Operand w;
    simd::unroll<vectors>([&](int v) { w[v] = Shorts(simd::read<std::int16_t>(weight)); });
    return w;
  }

  LATHE_INLINE static void multiply_add(Sums& sums, const Operand& x, const Operand& w) {
    simd::unroll<vectors>([&](int v) { sums[v] = add_product(sums[v].data, x[v], w[v]); });
  }

 private:
  LATHE_INLINE static Halves add_product(Halves sums, int16x8_t a, int16x8_t b) {
    asm volatile("fmla %0.8h, %1.8h, %2.8h" : "+w"(sums) : "w"(a), "w"(b));
    return sums;
  }
};

#endif

#ifdef __ARM_FEATURE_FP16_FML

// gcc 15 takes it to follow from SME, and does not tell its assembler.
#ifndef __clang__
asm(".arch_extension fp16fml");
#endif

struct WideningDot : neon::DotOfHalfRegisters<std::uint16_t, Half> {
  static constexpr std::string_view name = "gemm fmlal";

  template <int word, Side weights>
  LATHE_INLINE static Floats multiply_add(Floats sums, Floats left, Floats right) {
    asm volatile("fmlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sums.data) : "w"(right.data), "x"(left.data), "n"(2 * word));
    asm volatile("fmlal2 %0.4s, %1.4h, %2.h[%3]"
                 : "+w"(sums.data)
                 : "w"(right.data), "x"(left.data), "n"(2 * word + 1));
    return sums;
  }
};

struct WideningTaps : portable::TapsBase<Half, 1> {
  LATHE_INLINE static Shorts load(const Array<const Half*, 1>& taps) { return simd::load_bits<std::int16_t>(taps[0]); }

  LATHE_INLINE static void multiply_add(Sums& sums, Shorts x, Shorts w) {
    float32x4_t low = sums[0];
    float32x4_t high = sums[1];
    asm volatile("fmlal %0.4s, %1.4h, %2.4h" : "+w"(low) : "w"(x.data), "w"(w.data));
    asm volatile("fmlal2 %0.4s, %1.4h, %2.4h" : "+w"(high) : "w"(x.data), "w"(w.data));
    sums[0] = low;
    sums[1] = high;
  }
};

#endif

}  // namespace lathe::detail::inline LATHE_ISA::simd

#endif
