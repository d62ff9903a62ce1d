// Adaptive pools with large windows on many channels, as in a pyramid pooling module. They are bound by memory, so the
// loops of a reduction read it in order. `results(cells)` gives the way from a window's totals to its outputs.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/reduce/reduce.hpp"
#include "lathe/cpu/runtime/cache_budget.hpp"
#include "lathe/ops/adaptive_pool2d.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Up to 41 cells along each axis, no float takes more than 56 roundings.
inline bool suits_streaming(const AdaptiveAxis& rows, const AdaptiveAxis& columns, std::int64_t channels) {
  const auto suits = [](const AdaptiveAxis& axis) { return axis.fewest_cells() >= 8 && axis.fewest_cells() <= 40; };
  return suits(rows) && suits(columns) && rows.output * columns.output > 1 && channels >= 32;
}

/// Totals for `count` outputs that hold nothing yet, and the padding that the loops and the results may touch.
template <class Op>
void clear_totals(typename Op::Total* totals, std::int64_t count) {
  fill_row(totals, Op::Algebra::template identity<typename Op::Total>, round_up(count, simd::vector_bytes));
}

/// A task is some channels of one window.
template <class Op, class T>
void stream_windows(Launch& launch, const AdaptivePoolCall<T, NHWC, Host>& call, const auto& results) {
  using Total = typename Op::Total;
  constexpr int tile = 1024;
  const Shape<NHWC> shape = call.y.shape();
  const std::int64_t pixels = shape.n * shape.h * shape.w;
  const Partition tiles = split_axis(launch.workers(), pixels, shape.c, tile, simd::vector_bytes);
  // Pixels that are far apart are as many streams, and prefetchers follow only a few.
  const std::int64_t at_once =
      std::max<std::int64_t>(CacheBudget::first.share<typename Op::Element>(1, 4) / shape.c, 4);
  run_ranges(launch, pixels * tiles.parts(), [&](Range items, Scratch /*scratch*/) {
    Buffer<Total, tile> totals;
    Buffer<Total, tile> row;
    for (std::int64_t item = items.begin; item < items.end; ++item) {
      const std::int64_t pixel = item / tiles.parts();
      const Range channels = tiles[item % tiles.parts()];
      const Position p{pixel / shape.w / shape.h, pixel / shape.w % shape.h, pixel % shape.w, channels.begin};
      const Range rows = call.rows()[p.h];
      const Range columns = call.columns()[p.w];
      clear_totals<Op>(totals.data(), channels.size());
      for (std::int64_t h = rows.begin; h < rows.end; ++h) {
        Total* const sums = Op::rounds ? row.data() : totals.data();
        if (Op::rounds) clear_totals<Op>(sums, channels.size());
        for (std::int64_t w = columns.begin; w < columns.end; w += at_once) {
          accumulate_columns(Op{}, sums, {call.x.data({p.n, h, w, p.c}), call.x.strides().w},
                             std::min(at_once, columns.end - w), channels.size());
        }
        if (Op::rounds) accumulate_columns(Merger<Op, Total>{}, totals.data(), {sums, 0}, 1, channels.size(), true);
      }
      results(rows.size() * columns.size())(call.y.data(p), channels.size(), totals.data());
    }
  });
}

/// A task is a band of a few planes. It reduces each down its columns, and then turns what is left into pixels.
template <class Op, class T>
void stream_windows(Launch& launch, const AdaptivePoolCall<T, NCHW, Host>& call, const auto& results) {
  using Total = typename Op::Total;
  using Element = typename Op::Element;
  constexpr int depth = 64;
  const Shape<NCHW> shape = call.y.shape();
  const std::int64_t pitch = round_up(call.x.shape().w, Op::width);
  const Partition groups = Partition::at_most(shape.c, depth, depth);
  const Partition bands = Partition::at_most(shape.h, CacheBudget::second.share<Total>(1, 2) / (depth * pitch));
  ScratchPlan plan;
  const Slot<Total> planes = plan.add<Total>(depth * bands.largest() * pitch + simd::vector_bytes);
  const Slot<Total> turned = plan.add<Total>(depth * pitch);
  launch.reserve(plan);

  run_ranges(launch, shape.n * groups.parts() * bands.parts(), [&](Range items, Scratch scratch) {
    Buffer<Total, depth> totals;
    Buffer<Element, depth> pixel;
    for (std::int64_t item = items.begin; item < items.end; ++item) {
      const Range band = bands[item % bands.parts()];
      const Range channels = groups[item / bands.parts() % groups.parts()];
      const std::int64_t n = item / bands.parts() / groups.parts();
      const Strided<Total> sums{scratch[planes], band.size() * pitch};
      for (std::int64_t c = 0; c < channels.size(); ++c) {
        clear_totals<Op>(sums[c], sums.stride);
        for (std::int64_t h = 0; h < band.size(); ++h) {
          const Range rows = call.rows()[band.begin + h];
          accumulate_columns(Op{}, sums[c] + h * pitch,
                             {call.x.data({n, rows.begin, 0, channels.begin + c}), call.x.strides().h}, rows.size(),
                             call.x.shape().w);
        }
      }
      for (std::int64_t h = band.begin; h < band.end; ++h) {
        const Strided<Total> cells{scratch[turned], depth};
        transpose_matrix(cells, sums.from(0, (h - band.begin) * pitch), channels.size(), call.x.shape().w);
        for (std::int64_t w = 0; w < shape.w; ++w) {
          const Range columns = call.columns()[w];
          clear_totals<Op>(totals.data(), depth);
          accumulate_columns(Merger<Op, Total>{}, totals.data(), cells.from(columns.begin, 0), columns.size(),
                             channels.size(), true);
          results(call.rows()[h].size() * columns.size())(pixel.data(), channels.size(), totals.data());
          const Strided<Element> y{call.y.data({n, h, w, channels.begin}), call.y.strides().c};
          for (int c = 0; c < channels.size(); ++c) *y[c] = pixel[c];
        }
      }
    }
  });
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
