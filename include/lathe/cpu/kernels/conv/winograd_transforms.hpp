// The three transforms of Winograd's method, which makes m x m outputs of a k x k filter from (m + k - 1)^2 products.
//
// They evaluate polynomials at m + k - 1 points, the last of them infinity. The set of six uses 0, +-sqrt(1/2) and
// +-sqrt(2), whose powers stay closer to 1 than those of the usual 0, +-1 and +-2, and so lose fewer bits.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numbers>

#include "lathe/core/compact.hpp"
#include "lathe/simd/arithmetic.hpp"
#include "lathe/simd/dot.hpp"
#include "lathe/simd/register_barrier.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Each has the finite `points`; their `divisors`, the products of the distances to the others; and the transforms.
template <int side>
struct Winograd;

/// Its transforms only add, and its filter's only halves, so with four times the filter it is exact on integers.
template <>
struct Winograd<4> {
  static constexpr std::array<double, 3> points{0, 1, -1};
  static constexpr std::array<double, 3> divisors{-1, 2, 2};
  static constexpr int integer_shift = 2;

  template <class Vector>
  LATHE_INLINE static simd::Array<Vector, 4> input(const simd::Array<Vector, 4>& d) {
    return {d[2] - d[0], d[2] + d[1], d[2] - d[1], d[3] - d[1]};
  }

  template <class Vector>
  LATHE_INLINE static simd::Array<Vector, 2> output(const simd::Array<Vector, 4>& p) {
    return {p[0] + p[1] + p[2], p[1] - p[2] + p[3]};
  }
};

template <>
struct Winograd<6> {
  using Floats = simd::Floats;
  static constexpr double outer = std::numbers::sqrt2;
  static constexpr double inner = outer / 2;
  static constexpr std::array<double, 5> points{0, inner, -inner, outer, -outer};
  static constexpr std::array<double, 5> divisors{1, -1.5, -1.5, 6, 6};

  template <class Vector>
  LATHE_INLINE static simd::Array<Vector, 6> input(const simd::Array<Vector, 6>& d) {
    const Vector inner_even = plus(d[4], -2, d[2]);
    const Vector inner_odd = plus(d[3], -2, d[1]);
    const Vector outer_even = plus(d[4], -0.5, d[2]);
    const Vector outer_odd = plus(d[3], -0.5, d[1]);
    return {plus(d[0] + d[4], -2.5, d[2]),       plus(inner_even, inner, inner_odd),
            plus(inner_even, -inner, inner_odd), plus(outer_even, outer, outer_odd),
            plus(outer_even, -outer, outer_odd), plus(d[1] + d[5], -2.5, d[3])};
  }

  LATHE_INLINE static simd::Array<Floats, 4> output(const simd::Array<Floats, 6>& p) {
    const Floats inner_sum = p[1] + p[2];
    const Floats inner_difference = p[1] - p[2];
    const Floats outer_sum = p[3] + p[4];
    const Floats outer_difference = p[3] - p[4];
    return {p[0] + inner_sum + outer_sum, plus(times(inner, inner_difference), outer, outer_difference),
            plus(times(0.5, inner_sum), 2, outer_sum),
            plus(plus(p[5], inner / 2, inner_difference), 2 * outer, outer_difference)};
  }

  /// For a filter of five taps.
  LATHE_INLINE static simd::Array<Floats, 2> short_output(const simd::Array<Floats, 6>& p) {
    return {p[0] + (p[1] + p[2]) + (p[3] + p[4]), plus(plus(p[5], inner, p[1] - p[2]), outer, p[3] - p[4])};
  }

 private:
  LATHE_INLINE static Floats times(double factor, Floats v) { return Floats(static_cast<float>(factor)) * v; }

  template <class Vector>
  LATHE_INLINE static Vector plus(Vector sum, double factor, Vector v) {
    return simd::fma(Vector(static_cast<float>(factor)), v, sum);
  }
};

/// What tap `k` of `taps` is multiplied by in the filter's transform at one point.
template <int side>
double filter_factor(std::int64_t point, std::int64_t k, std::int64_t taps) {
  if (point == side - 1) return k == taps - 1 ? 1 : 0;
  double factor = 1 / Winograd<side>::divisors[static_cast<std::size_t>(point)];
  while (k-- > 0) {
    keep_rolled();
    factor *= Winograd<side>::points[static_cast<std::size_t>(point)];
  }
  return factor;
}

/// The cells of some tiles, each a row of 32-bit words with channels in them.
template <class Word>
struct TileCells {
  Word* data;
  std::int64_t row_stride, cell_stride, tile_stride;
};

/// Calls `body(i)` for the lines of a tile. On AArch64 most of a tile fits the registers, if the loop is unrolled.
template <int count>
LATHE_INLINE void for_lines(const auto& body) {
  if constexpr (simd::registers == 32 && simd::vector_bytes == 16) {
    simd::unroll<count>(body);
  } else {
#pragma GCC unroll 1
    for (int i = 0; i < count; ++i) body(i);
  }
}

/// Applies a transform of `from` vectors to `to` along both axes of each tile. One that makes fewer is the last, and
/// adds `bias`. If it `checks`, it returns whether all of its results are finite.
template <int from, int to, class Vector, auto transform, class Word, bool checks = false>
LATHE_KERNEL bool transform_tiles(TileCells<const Word> source, TileCells<Word> result, std::int64_t tiles,
                                  std::int64_t words, const Word* bias) {
  using Words = simd::Vec<Word>;
  Words total(Word{0});
  for (std::int64_t tile = 0; tile < tiles; ++tile) {
    for (std::int64_t c = 0; c < words; c += simd::lanes<Word>) {
      const Word* in = source.data + tile * source.tile_stride + c;
      Word* out = result.data + tile * result.tile_stride + c;
      simd::Array<simd::Array<Vector, from>, to> halfway;
      for_lines<from>([&](int column) LATHE_INLINE_BODY {
        simd::Array<Vector, from> line;
        simd::unroll<from>(
            [&](int row) { line[row] = simd::same_bits<Vector>(simd::load<Word>(in + row * source.row_stride)); });
        const auto done = transform(line);
        simd::unroll<to>([&](int row) { halfway[row][column] = done[row]; });
        in = simd::register_barrier_arm(in + source.cell_stride);
      });
      const Words start = to < from ? simd::load<Word>(bias + c) : total;
      for_lines<to>([&](int row) LATHE_INLINE_BODY {
        const auto done = transform(halfway[row]);
        simd::unroll<to>([&](int column) {
          auto v = simd::same_bits<Words>(done[column]);
          if constexpr (to < from && std::is_integral_v<Word>) v = v >> Winograd<4>::integer_shift;
          if constexpr (checks) total += v;
          simd::store(out + column * result.cell_stride, to < from ? v + start : v);
        });
        out = simd::register_barrier_arm(out + result.row_stride);
      });
    }
  }
  if constexpr (checks) return std::ranges::all_of(simd::to_array(total).values, [](float v) { return is_finite(v); });
  return true;
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
