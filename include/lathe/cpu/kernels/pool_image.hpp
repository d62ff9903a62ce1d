// Pools one image, whose pixels have contiguous channels. An NCHW plane is an image with one channel.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "lathe/cpu/kernels/pool_taps.hpp"
#include "lathe/cpu/kernels/transpose.hpp"
#include "lathe/cpu/runtime/nest.hpp"
#include "lathe/ops/pool2d.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Element>
struct PixelGrid {
  Element* data;
  std::int64_t row_stride, pixel_stride;

  Element* at(std::int64_t row, std::int64_t column) const { return data + (row * row_stride + column * pixel_stride); }
};

/// Some of an image's outputs.
struct PoolTile {
  Range rows, columns;
  std::int64_t channels;
};

/// Neighbouring outputs along one axis whose windows are cut in the same way by the image's edges.
struct WindowRun {
  Range outputs;
  std::int64_t first_cell;  ///< The first real one of the first output.
  std::int64_t taps;        ///< On real cells.
  std::int64_t divisor;
};

/// Calls `visit(WindowRun)` for each output at an edge, and for the others in runs of at most `limit`.
template <class Visit>
void for_each_window_run(const WindowAxis& axis, bool count_padding, Range outputs, std::int64_t limit,
                         const Visit& visit) {
  const Range interior = axis.interior();
  for (std::int64_t out = outputs.begin, end = 0; out < outputs.end; out = end) {
    end = interior.contains(out) ? std::min({interior.end, outputs.end, out + limit}) : out + 1;
    const Range taps = axis.real_taps(out);
    visit(WindowRun{{out, end},
                    axis.cell(out, taps.begin),
                    taps.size(),
                    count_padding ? axis.padded_taps(out).size() : taps.size()});
  }
}

struct StoreLanes {
  LATHE_INLINE void operator()(auto* y, auto v, auto count) const { simd::store(y, v, count); }
};

/// Padding is never read or made up: an output at an edge just has fewer taps.
template <class Kind>
class ImagePooler {
 public:
  using Op = typename Kind::Op;
  using Element = typename Op::Element;
  using Lane = typename Op::Lane;
  using Finish = typename Kind::Finish;

  /// The lanes that `separable` keeps between its passes, which stay in the first-level cache.
  static constexpr std::int64_t capacity = 12288 / sizeof(Lane);
  static constexpr std::int64_t most_phases = 16;

  ImagePooler(const Kind& kind, const Window& window, bool count_padding)
      : kind_(kind), h_(window.h), w_(window.w), count_padding_(count_padding) {}

  /// Every output reads its whole window.
  void direct(PixelGrid<const Element> x, PixelGrid<Element> y, const PoolTile& tile) const {
    // The edges of a band of rows are done while it is in the cache.
    const std::int64_t band = 32768 / int{sizeof(Element)} / (tile.columns.size() * tile.channels) + 1;
    for_each_window_run(h_, count_padding_, tile.rows, band, [&](const WindowRun& rows) {
      for_each_window_run(w_, count_padding_, tile.columns, max_elements, [&](const WindowRun& columns) {
        const TapOffsets taps(rows.taps, step(h_.dilation, rows.taps, x.row_stride), columns.taps,
                              step(w_.dilation, columns.taps, x.pixel_stride));
        const PixelGrid<const Element> windows{x.at(rows.first_cell, columns.first_cell),
                                               step(h_.stride, rows.outputs.size(), x.row_stride),
                                               step(w_.stride, columns.outputs.size(), x.pixel_stride)};
        if constexpr (Kind::common) {
          finish_runs<Op, false, 4, 9>(windows, taps, y, rows, columns, tile.channels);
        } else {
          finish_runs<Op, false>(windows, taps, y, rows, columns, tile.channels);
        }
      });
    });
  }

  /// Whole rows of a few planes by `pool_halving`, and their edges directly. The planes share the work of laying out
  /// each kind of window.
  void halving(PixelGrid<const Element> x, PixelGrid<Element> y, const Loop<2>& planes, Range outputs) const {
    for_each_window_run(h_, count_padding_, outputs, max_elements, [&](const WindowRun& rows) {
      const std::int64_t down = step(h_.dilation, rows.taps, x.row_stride);
      for_each_window_run(w_, count_padding_, {0, w_.output}, max_elements, [&](const WindowRun& columns) {
        const Finish finish = kind_.finish(rows.taps * columns.taps, rows.divisor * columns.divisor);
        const std::int64_t width = columns.outputs.size();
        // The kernels take the longer of the two other axes.
        Loop<2> inner{rows.outputs.size(), {step(h_.stride, rows.outputs.size(), x.row_stride), y.row_stride}};
        Loop<2> outer = planes;
        if (inner.size < std::min<std::int64_t>(outer.size, 4)) std::swap(inner, outer);
        const auto for_each_outer = [&](const auto& pool) {
          for (std::int64_t i = 0; i < outer.size; ++i) {
            pool(Strided<Element>{y.at(rows.outputs.begin, columns.outputs.begin) + i * outer.strides[1],
                                  inner.strides[1]},
                 Strided<const Element>{x.at(rows.first_cell, columns.first_cell) + i * outer.strides[0],
                                        inner.strides[0]});
          }
        };
        if (width == 1) {
          const TapOffsets taps(rows.taps, down, columns.taps, 1);
          return for_each_outer(
              [&](auto to, auto from) { pool_rows<Op, false>(to, from, taps, inner.size, width, finish); });
        }
        const TapOffsets taps(rows.taps, down);
        const auto kernel = w_.size == 2 ? pool_halving<Op, 2, Finish> : pool_halving<Op, 3, Finish>;
        for_each_outer([&](auto to, auto from) { kernel(to, from, taps, inner.size, width, finish); });
      });
    });
  }

  /// First down the window's columns, along whole rows, and then across them. The tile's cells in one row must fit the
  /// capacity.
  void separable(PixelGrid<const Element> x, PixelGrid<Element> y, const PoolTile& tile) const {
    const std::int64_t channels = tile.channels;
    const Range cells{std::max<std::int64_t>(w_.cell(tile.columns.begin), 0),
                      std::min(w_.cell(tile.columns.end - 1) + w_.extent(), w_.input)};
    // In a plane, a stride would leave lanes idle. Sorted by their column modulo the stride, cells are contiguous
    // again.
    const std::int64_t phases = channels == 1 && w_.stride <= most_phases ? w_.stride : 1;
    const std::int64_t pitch = round_up(cells.size() * channels, phases);
    Buffer<Lane, capacity + most_phases + Op::width> partial;
    Buffer<Lane, capacity + most_phases + Op::width> sorted;

    const std::int64_t band = std::max<std::int64_t>(capacity / pitch, 1);
    for_each_window_run(h_, count_padding_, tile.rows, band, [&](const WindowRun& rows) {
      const std::int64_t height = rows.outputs.size();
      const TapOffsets down(rows.taps, step(h_.dilation, rows.taps, x.row_stride));
      const Strided<const Element> windows{x.at(rows.first_cell, cells.begin), step(h_.stride, height, x.row_stride)};
      if (x.pixel_stride == channels) {
        pool_rows<Op, false, Lane>({partial.data(), pitch}, windows, down, height, cells.size() * channels,
                                   StoreLanes{});
      } else {
        for (std::int64_t row = 0; row < height; ++row) {
          pool_rows<Op, false, Lane>({partial.data() + row * pitch, channels}, {windows[row], x.pixel_stride}, down,
                                     cells.size(), channels, StoreLanes{});
        }
      }
      const std::int64_t phase_size = height * pitch / phases;
      if (phases > 1) transpose_matrix<Lane>({sorted.data(), phase_size}, {partial.data(), phases}, phase_size, phases);

      for_each_window_run(w_, count_padding_, tile.columns, max_elements, [&](const WindowRun& columns) {
        TapOffsets across;
        for (std::int64_t tap = 0; tap < columns.taps; ++tap) {
          const std::int64_t cell = columns.first_cell - cells.begin + tap * w_.dilation;
          across.add(phases > 1 ? cell % phases * phase_size + cell / phases : cell * channels);
        }
        const PixelGrid<const Lane> origins{phases > 1 ? sorted.data() : partial.data(), pitch / phases,
                                            w_.stride / phases * channels};
        finish_runs<Merger<Op>, true>(origins, across, y, rows, columns, channels);
      });
    });
  }

 private:
  /// The distance of `cells` cells. If it is never taken, it may not even fit in 64 bits.
  static std::int64_t step(std::int64_t cells, std::int64_t count, std::int64_t stride) {
    return count > 1 ? cells * stride : 0;
  }

  /// `origins` is where the taps of each output of the two runs are counted from.
  template <class Pass, bool padded, int... usual>
  void finish_runs(PixelGrid<const typename Pass::Element> origins, TapSpan taps, PixelGrid<Element> y,
                   const WindowRun& rows, const WindowRun& columns, std::int64_t channels) const {
    const auto finish = kind_.finish(rows.taps * columns.taps, rows.divisor * columns.divisor);
    y.data = y.at(rows.outputs.begin, columns.outputs.begin);
    const std::int64_t width = columns.outputs.size();
    if (width == 1 || (origins.pixel_stride == channels && y.pixel_stride == channels)) {
      return pool_rows<Pass, padded, Element, usual...>({y.data, y.row_stride}, {origins.data, origins.row_stride},
                                                        taps, rows.outputs.size(), width * channels, finish);
    }
    for (std::int64_t row = 0; row < rows.outputs.size(); ++row) {
      pool_rows<Pass, padded, Element, usual...>(
          {y.at(row, 0), y.pixel_stride}, {origins.at(row, 0), origins.pixel_stride}, taps, width, channels, finish);
    }
  }

  Kind kind_;
  WindowAxis h_, w_;
  bool count_padding_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
