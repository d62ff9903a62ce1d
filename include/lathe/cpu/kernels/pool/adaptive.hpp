// Pools whose small windows differ in size. The channels are in the lanes, so planes are turned into pixels first.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include "lathe/cpu/kernels/base/transpose.hpp"
#include "lathe/cpu/kernels/pool/kinds.hpp"
#include "lathe/cpu/runtime/cache_budget.hpp"
#include "lathe/ops/adaptive_pool2d.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Sixteen bits hold a sum of 256 bytes, and a float that is summed row by row takes at most h + w roundings.
inline bool has_small_windows(const AdaptiveAxis& rows, const AdaptiveAxis& columns) {
  const std::int64_t h = rows.fewest_cells() + 1;
  const std::int64_t w = columns.fewest_cells() + 1;
  return h + w <= 60 && h * w <= 256;
}

template <class Kind>
class AdaptivePool {
 public:
  using Op = typename Kind::Op;
  using Element = typename Op::Element;

  AdaptivePool(const Kind& kind, const AdaptiveAxis& rows, const AdaptiveAxis& columns)
      : rows_(rows),
        columns_(columns),
        finishes_{finish(kind, 0, 0), finish(kind, 0, 1), finish(kind, 1, 0), finish(kind, 1, 1)} {}

  template <class T>
  void run(const Launch& launch, const View<const T, NHWC>& x, const View<T, NHWC>& y) const {
    run_ranges(launch, y.shape().n * rows_.output, [&](Range items, Scratch /*scratch*/) {
      for (std::int64_t item = items.begin; item < items.end; ++item) {
        const Position p{.n = item / rows_.output, .h = item % rows_.output};
        const Range window = rows_[p.h];
        pool_row({x.data({.n = p.n, .h = window.begin}), x.strides().w}, x.strides().h, window.size(),
                 {y.data(p), y.strides().w}, y.shape().c);
      }
    });
  }

  /// A task turns a band of a few planes.
  template <class T>
  void run(Launch& launch, const View<const T, NCHW>& x, const View<T, NCHW>& y) const {
    const Partition groups = Partition::at_most(y.shape().c, 4 * Op::width, Op::width);
    const std::int64_t depth = groups.largest();
    const std::int64_t row_cells = depth * (rows_.fewest_cells() * columns_.input + columns_.output);
    const Partition bands = Partition::at_most(rows_.output, CacheBudget::second.share<Element>(1, 2) / row_cells);
    ScratchPlan plan;
    const std::int64_t most_rows = std::min(bands.largest() * rows_.fewest_cells() + 1, rows_.input);
    const Slot<Element> input = plan.add<Element>(most_rows * columns_.input * depth);
    const Slot<Element> output = plan.add<Element>(bands.largest() * columns_.output * depth);
    launch.reserve(plan);

    run_ranges(launch, y.shape().n * groups.parts() * bands.parts(), [&](Range items, Scratch scratch) {
      for (std::int64_t item = items.begin; item < items.end; ++item) {
        const Range band = bands[item % bands.parts()];
        const Range channels = groups[item / bands.parts() % groups.parts()];
        const std::int64_t n = item / bands.parts() / groups.parts();
        const Range read{rows_[band.begin].begin, rows_[band.end - 1].end};
        const Strided<Element> from{scratch[input], depth};
        const Strided<Element> to{scratch[output], depth};

        for_each_run(x, read, [&](std::int64_t h, std::int64_t pixel, std::int64_t count) {
          transpose_matrix(from.from(pixel, 0), {x.data({n, h, 0, channels.begin}), x.strides().c}, channels.size(),
                           count);
        });
        for (std::int64_t h = band.begin; h < band.end; ++h) {
          const Range window = rows_[h];
          pool_row(from.from((window.begin - read.begin) * columns_.input, 0), columns_.input * depth, window.size(),
                   to.from((h - band.begin) * columns_.output, 0), channels.size());
        }
        for_each_run(y, band, [&](std::int64_t h, std::int64_t pixel, std::int64_t count) {
          transpose_matrix<Element>({y.data({n, h, 0, channels.begin}), y.strides().c}, to.from(pixel, 0), count,
                                    channels.size());
        });
      }
    });
  }

 private:
  using Vector = simd::Vec<typename Op::Lane>;

  auto finish(const Kind& kind, int more_rows, int more_columns) const {
    const std::int64_t cells = (rows_.fewest_cells() + more_rows) * (columns_.fewest_cells() + more_columns);
    return kind.finish(cells, cells);
  }

  /// Calls `visit(first row, pixels before it, pixels)` for each contiguous part of some rows of a plane.
  static void for_each_run(const auto& planes, Range rows, const auto& visit) {
    const std::int64_t width = planes.shape().w;
    const std::int64_t step = planes.strides().h == width ? rows.size() : 1;
    for (std::int64_t h = rows.begin; h < rows.end; h += step) visit(h, (h - rows.begin) * width, step * width);
  }

  /// One row of outputs from `height` rows of pixels, which are `pitch` apart.
  LATHE_KERNEL void pool_row(Strided<const Element> x, std::int64_t pitch, std::int64_t height, Strided<Element> y,
                             std::int64_t channels) const {
    const Op op{};
    const auto [input, output] = columns_;
    const std::int64_t fewest = columns_.fewest_cells();
    const std::int64_t step = input / output;
    const std::int64_t excess = input % output;
    const std::int64_t taller = height - rows_.fewest_cells();
    // `w * input / output` and its remainder, without a division for each window.
    for (std::int64_t w = 0, first = 0, remainder = 0; w < output; ++w) {
      const Element* const corner = x[first];
      const bool carries = remainder + excess >= output;
      remainder += excess - (carries ? output : 0);
      const std::int64_t advance = step + (carries ? 1 : 0);
      const std::int64_t width = advance + (remainder > 0 ? 1 : 0);
      first += advance;

      const auto store = finishes_[static_cast<std::size_t>(2 * taller + width - fewest)];
      const auto pool = [&]<int vectors>(simd::Constant<vectors>, std::int64_t c, auto count) LATHE_INLINE_BODY {
        const auto load = [&](const Element* cell) LATHE_INLINE_BODY {
          if constexpr (std::same_as<decltype(count), int>)
            return load_part(op, cell, count);
          else
            return op.load(cell);
        };
        simd::Array<Vector, vectors> totals;
        simd::unroll<vectors>([&](int i) { totals[i] = op.identity(); });
        for (std::int64_t row = 0; row < height; ++row) {
          const Strided<const Element> cells{corner + row * pitch + c, x.stride};
          simd::Array<Vector, vectors> parts;
          simd::unroll<vectors>([&](int i) { parts[i] = load(cells[0] + i * Op::width); });
          for (std::int64_t column = 1; column < width; ++column) {
            keep_rolled();
            simd::unroll<vectors>([&](int i) { parts[i] = op.combine(parts[i], load(cells[column] + i * Op::width)); });
          }
          simd::unroll<vectors>([&](int i) { totals[i] = op.combine(totals[i], parts[i]); });
        }
        simd::unroll<vectors>([&](int i) { store(y[w] + c + i * Op::width, totals[i], count); });
      };
      std::int64_t c = 0;
      for (; c + 4 * Op::width <= channels; c += 4 * Op::width) pool(simd::Constant<4>{}, c, simd::Whole{});
      for (; c + Op::width <= channels; c += Op::width) pool(simd::Constant<1>{}, c, simd::Whole{});
      if (c < channels) pool(simd::Constant<1>{}, c, static_cast<int>(channels - c));
    }
  }

  AdaptiveAxis rows_, columns_;
  /// For windows of the fewest cells, of one more column, of one more row, and of both.
  std::array<typename Kind::Finish, 4> finishes_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
