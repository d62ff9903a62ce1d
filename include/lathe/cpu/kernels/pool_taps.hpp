// The inner loop of every pool: each output combines the inputs at a list of offsets.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "lathe/cpu/kernels/reducers.hpp"
#include "lathe/cpu/kernels/rows.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// 16 sums of 16 terms take 30 roundings, so that both passes of a separable pool together stay under 64.
inline constexpr int most_pool_taps = 256;

/// The offsets of a window's cells from its first.
class TapOffsets {
 public:
  TapOffsets() = default;

  TapOffsets(std::int64_t rows, std::int64_t row_stride, std::int64_t columns = 1, std::int64_t column_stride = 0) {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) add(row * row_stride + column * column_stride);
    }
  }

  void add(std::int64_t offset) { offsets_[count_++] = offset; }
  const std::int64_t* begin() const { return offsets_.values; }
  const std::int64_t* end() const { return begin() + count_; }

 private:
  int count_ = 0;
  simd::Array<std::int64_t, most_pool_taps> offsets_;
};

/// y[row][i] = finish(x[row][i + tap] combined over the taps), for `rows` rows of `width` elements.
///
/// `finish(y, vector, count)` stores a vector. If `x` is `padded`, a whole vector may be read from any of its elements.
template <class Op, bool padded, class Out, class Finish>
LATHE_KERNEL void pool_taps(Strided<Out> y, Strided<const typename Op::Element> x, const TapOffsets& taps,
                            std::int64_t rows, std::int64_t width, const Finish finish) {
  using Element = typename Op::Element;
  constexpr int lanes = Op::width;
  constexpr int block = simd::registers / 4;
  const std::int64_t* const first_tap = taps.begin();
  const std::int64_t* const end_tap = taps.end();

  // `count` results at once, whose inputs are `step` apart.
  const auto combine = [&]<int count>(simd::Constant<count>, const Element* origin, std::int64_t step, auto load) {
    using Vectors = simd::Array<simd::Vec<typename Op::Lane>, count>;
    const auto serially = [&](const std::int64_t* tap, const std::int64_t* end) {
      Vectors v;
      simd::unroll<count>([&](int i) { v[i] = load(origin + *tap + i * step); });
      while (++tap != end) {
        simd::unroll<count>([&](int i) { v[i] = Op::combine(v[i], load(origin + *tap + i * step)); });
      }
      return v;
    };
    if (!Op::rounds || end_tap - first_tap <= 30) return serially(first_tap, end_tap);
    Vectors total;
    simd::unroll<count>([&](int i) { total[i] = Op::identity(); });
    for (const std::int64_t* tap = first_tap; tap < end_tap; tap += 16) {
      const Vectors v = serially(tap, std::min(tap + 16, end_tap));
      simd::unroll<count>([&](int i) { total[i] = Op::combine(total[i], v[i]); });
    }
    return total;
  };
  const auto whole = [](const Element* source) { return Op::load(source); };
  const int used = static_cast<int>(std::min<std::int64_t>(width, lanes));
  const auto store = [&](Out* to, auto v) { used == lanes ? finish(to, v, simd::Whole{}) : finish(to, v, used); };

  if (!padded && used < lanes) {
    const auto part = [&](const Element* source) { return load_part(Op{}, source, used); };
    for (std::int64_t row = 0; row < rows; ++row)
      finish(y[row], combine(simd::Constant<1>{}, x[row], 0, part)[0], used);
    return;
  }
  const std::int64_t blocked = width - width % (block * lanes);
  for (std::int64_t top = 0; top < rows; top += 4) {
    const std::int64_t bottom = std::min(top + 4, rows);
    for (std::int64_t row = top; row < bottom; ++row) {
      for (std::int64_t column = 0; column < blocked; column += block * lanes) {
        const auto v = combine(simd::Constant<block>{}, x[row] + column, lanes, whole);
        simd::unroll<block>([&](int i) { finish(y[row] + column + i * lanes, v[i], simd::Whole{}); });
      }
    }
    // What is left of four rows is done side by side. The last vector overlaps the one before it.
    for (std::int64_t next = blocked; next < width; next += lanes) {
      const std::int64_t column = std::min(next, width - used);
      if (bottom - top == 4) {
        const auto v = combine(simd::Constant<4>{}, x[top] + column, x.stride, whole);
        simd::unroll<4>([&](int i) { store(y[top + i] + column, v[i]); });
        continue;
      }
      for (std::int64_t row = top; row < bottom; ++row) {
        store(y[row] + column, combine(simd::Constant<1>{}, x[row] + column, 0, whole)[0]);
      }
    }
  }
}

/// The same, for rows that may follow one another so closely as to be one.
template <class Op, bool padded, class Out, class Finish>
void pool_rows(Strided<Out> y, Strided<const typename Op::Element> x, const TapOffsets& taps, std::int64_t rows,
               std::int64_t width, const Finish& finish) {
  const bool joined = x.stride == width && y.stride == width;
  pool_taps<Op, padded>(y, x, taps, joined ? 1 : rows, joined ? rows * width : width, finish);
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
