// Finished rows of a tile of outer products. Two come at a time, as four vectors: the halves of a row of the upper
// quarters, and those of the same row of the lower ones.
#pragma once

#include "lathe/simd/sme/dot.hpp"

#ifdef LATHE_SIMD_SME

#include <cstdint>

#include "lathe/core/half.hpp"

namespace lathe::detail::inline LATHE_ISA::simd::sme {

/// The quarters' rows lie interleaved in the array.
[[gnu::always_inline]] inline svuint32x4_t read_rows(std::int64_t row) LATHE_STREAMING {
  return svreinterpret_u32(svread_hor_za8_u8_vg4(0, static_cast<std::uint32_t>(4 * row)));
}

/// Loads `count` rows of a quarter, under one predicate, from `place(row)`.
template <int quarter>
[[gnu::always_inline]] inline void load_rows(std::int64_t count, svbool_t real, const auto& place) LATHE_STREAMING {
  std::int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    const auto first = static_cast<std::uint32_t>(i);
    svld1_hor_za32(quarter, first, real, place(i));
    svld1_hor_za32(quarter, first + 1, real, place(i + 1));
    svld1_hor_za32(quarter, first + 2, real, place(i + 2));
    svld1_hor_za32(quarter, first + 3, real, place(i + 3));
  }
  for (; i < count; ++i) svld1_hor_za32(quarter, static_cast<std::uint32_t>(i), real, place(i));
}

/// The first `count` of two vectors of words, and then zeros.
[[gnu::always_inline]] inline svuint32x2_t load_two(const void* words, std::int64_t count) LATHE_STREAMING {
  return svld1_x2(svwhilelt_c32(std::int64_t{0}, count, 2), static_cast<const std::uint32_t*>(words));
}

/// `count` elements from two vectors: sums as they are, floats rounded to halves, or integers that fit a byte.
template <class Element>
[[gnu::always_inline]] inline void store_two(Element* row, svuint32x2_t v, std::int64_t count) LATHE_STREAMING {
  constexpr std::int64_t first = 0;
  if constexpr (sizeof(Element) == 4) {
    svst1(svwhilelt_c32(first, count, 2), reinterpret_cast<std::uint32_t*>(row), v);
  } else if constexpr (sizeof(Element) == 2) {
    svst1(svwhilelt_b16(first, count), reinterpret_cast<std::uint16_t*>(row),
          svreinterpret_u16(svcvt_f16(svreinterpret_f32(v))));
  } else {
    svst1b(svwhilelt_b16(first, count), reinterpret_cast<std::uint8_t*>(row),
           svuzp1(svreinterpret_u16(svget2(v, 0)), svreinterpret_u16(svget2(v, 1))));
  }
}

[[gnu::always_inline]] inline svuint32x4_t add_floats(svuint32x4_t rows, svuint32x2_t upper,
                                                      svuint32x2_t lower) LATHE_STREAMING {
  const svbool_t all = svptrue_b32();
  const svfloat32x4_t a = svreinterpret_f32(rows);
  const svfloat32x2_t b = svreinterpret_f32(upper);
  const svfloat32x2_t c = svreinterpret_f32(lower);
  return svreinterpret_u32(svcreate4(svadd_x(all, svget4(a, 0), svget2(b, 0)), svadd_x(all, svget4(a, 1), svget2(b, 1)),
                                     svadd_x(all, svget4(a, 2), svget2(c, 0)),
                                     svadd_x(all, svget4(a, 3), svget2(c, 1))));
}

/// It keeps a NaN, as `svclamp` would not.
[[gnu::always_inline]] inline svuint32x4_t clamp_floats(svuint32x4_t rows, float lower, float upper) LATHE_STREAMING {
  return svreinterpret_u32(svmin(svmax(svreinterpret_f32(rows), svdup_f32(lower)), svdup_f32(upper)));
}

/// The first rounding of a `Rescaler`. The second takes ties up, so negative numbers are lowered by one.
template <bool rectified>
[[gnu::always_inline]] inline svint32_t multiply_high(svint32_t sums, svint32_t mantissas) LATHE_STREAMING {
  return rectified ? svqrdmulh(sums, mantissas) : svqrdmlah(svasr_x(svptrue_b32(), sums, 31), sums, mantissas);
}

/// Stored values, for negative exponents. The clamp counts steps from the zero point.
template <bool rectified>
[[gnu::always_inline]] inline svuint32x4_t requantize(svuint32x4_t rows, svint32x2_t mantissas, svint32x4_t exponents,
                                                      std::int32_t lower, std::int32_t upper,
                                                      std::int32_t zero_point) LATHE_STREAMING {
  const svint32x4_t sums = svreinterpret_s32(rows);
  const svint32x4_t high = svcreate4(multiply_high<rectified>(svget4(sums, 0), svget2(mantissas, 0)),
                                     multiply_high<rectified>(svget4(sums, 1), svget2(mantissas, 1)),
                                     multiply_high<rectified>(svget4(sums, 2), svget2(mantissas, 0)),
                                     multiply_high<rectified>(svget4(sums, 3), svget2(mantissas, 1)));
  const svint32x4_t steps = svrshl(high, exponents);
  return svreinterpret_u32(svadd(svclamp(steps, svdup_s32(lower), svdup_s32(upper)), svdup_s32(zero_point)));
}

/// The floats of the whole array at the longest vectors.
inline constexpr std::int64_t most_array_floats = 4 * 64 * 64;

inline void save_array(float* memory) LATHE_STREAMING {
#pragma GCC unroll 4
  for (std::uint32_t i = 0; i < svcntw(); ++i, memory += 4 * svcntw())
    svst1(svptrue_c32(), memory, svread_za32_f32_vg1x4(i));
}

inline void add_to_array(const float* saved) LATHE_STREAMING {
#pragma GCC unroll 4
  for (std::uint32_t i = 0; i < svcntw(); ++i, saved += 4 * svcntw())
    svadd_za32_vg1x4(i, svld1_x4(svptrue_c32(), saved));
}

}  // namespace lathe::detail::inline LATHE_ISA::simd::sme

#endif
