// Pools one image, whose pixels have contiguous channels. An NCHW plane is an image with one channel.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "lathe/cpu/kernels/base/transpose.hpp"
#include "lathe/cpu/kernels/pool/plan.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Element>
struct PixelGrid {
  Element* data;
  std::int64_t row_stride, pixel_stride;

  Element* at(std::int64_t row, std::int64_t column) const { return data + (row * row_stride + column * pixel_stride); }
};

/// `pool_rows` on pixels, which are taken a whole row at a time if they follow one another.
template <class Op, bool padded, class Out, int... usual, class Finish>
void pool_pixels(PixelGrid<Out> y, PixelGrid<const typename Op::Element> x, TapSpan taps, Size2d pixels,
                 std::int64_t channels, const Finish& finish) {
  const bool joined = pixels.w == 1 || (x.pixel_stride == channels && y.pixel_stride == channels);
  for (std::int64_t row = 0; row < (joined ? 1 : pixels.h); ++row) {
    pool_rows<Op, padded, Out, usual...>({y.at(row, 0), joined ? y.row_stride : y.pixel_stride},
                                         {x.at(row, 0), joined ? x.row_stride : x.pixel_stride}, taps,
                                         joined ? pixels.h : pixels.w, joined ? pixels.w * channels : channels, finish);
  }
}

/// Padding is never read or made up: an output at an edge just has fewer taps.
template <class Kind>
class ImagePooler {
 public:
  using Op = typename Kind::Op;
  using Element = typename Op::Element;
  using Lane = typename Op::Lane;
  using Finish = typename Kind::Finish;

  ImagePooler(const Kind& kind, const Window& window, bool count_padding)
      : kind_(kind), h_(window.h), w_(window.w), count_padding_(count_padding) {}

  /// Every output reads its whole window.
  void direct(PixelGrid<const Element> x, PixelGrid<Element> y, const PoolTile& tile) const {
    // The edges of a band of rows are done while it is in the cache.
    const std::int64_t band =
        round_up(CacheBudget::first.share<Element>(1) / (tile.columns.size() * tile.channels) + 1, stacked_rows);
    for_each_window_run(h_, count_padding_, tile.rows, band, [&](const WindowRun& rows) {
      for_each_window_run(w_, count_padding_, tile.columns, max_elements, [&](const WindowRun& columns) {
        const TapOffsets taps(rows.taps, rows.tap_step * x.row_stride, columns.taps, columns.tap_step * x.pixel_stride);
        const PixelGrid<const Element> windows{x.at(rows.first_cell, columns.first_cell),
                                               rows.output_step * x.row_stride, columns.output_step * x.pixel_stride};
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
      const std::int64_t down = rows.tap_step * x.row_stride;
      for_each_window_run(w_, count_padding_, {0, w_.output}, max_elements, [&](const WindowRun& columns) {
        const Finish finish = kind_.finish(rows.taps * columns.taps, rows.divisor * columns.divisor);
        const std::int64_t width = columns.outputs.size();
        // The kernels take the longer of the two other axes.
        Loop<2> inner{rows.outputs.size(), {rows.output_step * x.row_stride, y.row_stride}};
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
          return for_each_outer([&](auto to, auto from) { pool_column<Op>(to, from, taps, inner.size, finish); });
        }
        const TapOffsets taps(rows.taps, down);
        const auto kernel = w_.size == 2 ? pool_halving<Op, 2, Finish> : pool_halving<Op, 3, Finish>;
        for_each_outer([&](auto to, auto from) { kernel(to, from, taps, inner.size, width, finish); });
      });
    });
  }

  /// First down the window's columns, along whole rows, and then across them. The tile's cells in one row must fit the
  /// capacity.
  template <class Layout>
  void separable(PixelGrid<const Element> x, PixelGrid<Element> y, const PoolTile& tile) const {
    const std::int64_t channels = tile.channels;
    const Range cells{std::max<std::int64_t>(w_.cell(tile.columns.begin), 0),
                      std::min(w_.cell(tile.columns.end - 1) + w_.extent(), w_.input)};
    if (cells.empty()) return clear(y, tile.rows, tile.columns, channels);
    // In a plane, a stride would leave lanes idle. Sorted by their column modulo the stride, cells are contiguous
    // again.
    const std::int64_t phases = channels == 1 && w_.stride <= most_pool_phases ? w_.stride : 1;
    const std::int64_t pitch = round_up(cells.size() * channels, phases);
    Buffer<Lane, capacity + most_pool_phases + Op::width> partial;
    Buffer<Lane, capacity + most_pool_phases + Op::width> sorted;

    const std::int64_t band = std::max<std::int64_t>(capacity / pitch, 1);
    for_each_window_run(h_, count_padding_, tile.rows, band, [&](const WindowRun& rows) {
      if (rows.taps == 0) return clear(y, rows.outputs, tile.columns, channels);
      const std::int64_t height = rows.outputs.size();
      const TapOffsets down(rows.taps, rows.tap_step * x.row_stride);
      const PixelGrid<const Element> windows{x.at(rows.first_cell, cells.begin), rows.output_step * x.row_stride,
                                             x.pixel_stride};
      if constexpr (requires { requires Kind::may_overflow; }) {
        // Its finish also looks at the lanes past a row's end.
        for (std::int64_t row = 0; row < height; ++row)
          fill_row(partial.data() + row * pitch + cells.size() * channels, Lane{}, phases - 1 + Op::width);
        fill_row(sorted.data() + height * pitch, Lane{}, Op::width);
      }
      pool_pixels<Op, false, Lane>({partial.data(), pitch, channels}, windows, down, {height, cells.size()}, channels,
                                   StoreLanes{});
      const std::int64_t phase_size = height * pitch / phases;
      if (phases > 1) sort_phases<Layout>({sorted.data(), phase_size}, partial.data(), phases);

      for_each_window_run(w_, count_padding_, tile.columns, max_elements, [&](const WindowRun& columns) {
        TapOffsets across;
        for (std::int64_t tap = 0; tap < columns.taps; ++tap) {
          keep_rolled();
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
  static constexpr std::int64_t capacity = separable_vectors * Op::width;

  /// NHWC seldom has one channel, and does without the code of a transpose.
  template <class Layout>
  static void sort_phases(Strided<Lane> sorted, const Lane* cells, std::int64_t phases) {
    if constexpr (std::same_as<Layout, NCHW>) {
      transpose_matrix<Lane>(sorted, {cells, phases}, sorted.stride, phases);
    } else {
      for (std::int64_t phase = 0; phase < phases; ++phase) {
        for (std::int64_t i = 0; i < sorted.stride; ++i) {
          keep_rolled();
          sorted[phase][i] = cells[i * phases + phase];
        }
      }
    }
  }

  /// `origins` is where the taps of each output of the two runs are counted from.
  template <class Pass, bool padded, int... usual>
  void finish_runs(PixelGrid<const typename Pass::Element> origins, TapSpan taps, PixelGrid<Element> y,
                   const WindowRun& rows, const WindowRun& columns, std::int64_t channels) const {
    if (taps.empty()) return clear(y, rows.outputs, columns.outputs, channels);
    const auto finish = kind_.finish(rows.taps * columns.taps, rows.divisor * columns.divisor);
    y.data = y.at(rows.outputs.begin, columns.outputs.begin);
    pool_pixels<Pass, padded, Element, usual...>(y, origins, taps, {rows.outputs.size(), columns.outputs.size()},
                                                 channels, finish);
  }

  /// For windows of counted padding alone.
  LATHE_COMPACT void clear(PixelGrid<Element> y, Range rows, Range columns, std::int64_t channels) const {
    if constexpr (requires { kind_.zero(); }) {
      for (std::int64_t row = rows.begin; row < rows.end; ++row) {
        for (std::int64_t column = columns.begin; column < columns.end; ++column)
          std::fill_n(y.at(row, column), channels, kind_.zero());
      }
    }
  }

  Kind kind_;
  WindowAxis h_, w_;
  bool count_padding_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
