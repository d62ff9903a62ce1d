// The commonest windows on planes of floats: 3x3, with the stride 1 or 2 and at most one cell of zero padding.
//
// A strip of columns walks down the plane where it lies. Each input row is read once, and goes into the sums of the
// outputs that it belongs to, which stay in registers. A *rule* says what becomes of the cells:
//   start                         an empty sum
//   add(sum, cells, ky)           adds the three cells of the window's row ky
//   ending(down, across, column)  what `finish` needs to know of the windows' edges, for one vector of a strip
//   finish(sum, ending)           the result
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "lathe/core/strided_loops.hpp"
#include "lathe/cpu/kernels/base/lookahead.hpp"
#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/cpu/runtime/cache_budget.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/ops/window.hpp"
#include "lathe/simd/blocks.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Along one axis, the end at which a cell is padding.
enum class Edge : std::uint8_t { none, before, after };

/// What a row has under each tap of a vector of windows.
using Cells3 = simd::Array<simd::Floats, 3>;

/// The planes of a batch as bands of the output's rows, and those as tasks.
class StripBands {
 public:
  StripBands() = default;

  StripBands(const Window& window, std::int64_t images, std::int64_t planes, Workers workers) : images_(images) {
    // The strips of a band share cache lines, which should stay in the nearest cache.
    const std::int64_t band = CacheBudget::first.share<float>(1, 2) / (window.h.stride * window.w.input);
    bands_ = split_axis(workers, images * planes, window.h.output, std::max<std::int64_t>(band, 8));
    channels_ = split_axis(workers, images, planes, planes);
    groups_ = Partition(bands_.parts(), ceil_div(workers.tasks_wanted(), images * channels_.parts()));
  }

  /// Shares out `visit(image, channel, rows)`.
  template <class Visit>
  void for_each(const Launch& launch, const Visit& visit) const {
    launch.run(images_ * channels_.parts() * groups_.parts(), [&](std::int64_t task, Scratch /*scratch*/) {
      const std::int64_t n = task / groups_.parts() / channels_.parts();
      const Range some = channels_[task / groups_.parts() % channels_.parts()];
      const Range group = groups_[task % groups_.parts()];
      for (std::int64_t c = some.begin; c < some.end; ++c) {
        for (std::int64_t i = group.begin; i < group.end; ++i) visit(n, c, bands_[i]);
      }
    });
  }

 private:
  std::int64_t images_ = 0;
  Partition bands_, channels_, groups_;
};

template <class Element>
class Strips3x3 {
  using Floats = simd::Floats;
  static constexpr int lanes = simd::lanes<float>;
  /// Two chains of sums keep an in-order core busy. Wider vectors would leave too many rows shorter than a strip.
  static constexpr int vectors = simd::registers == 32 && lanes == 4 ? 2 : 1;

 public:
  static constexpr int width = vectors * lanes;

  static bool suits(const Window& window) {
    const auto usual = [](const WindowAxis& axis) {
      return axis.size == 3 && axis.dilation == 1 && axis.before <= 1 && axis.cell(axis.output - 1, 1) < axis.input;
    };
    const auto& [h, w] = window;
    return usual(h) && usual(w) && h.stride == w.stride && w.stride <= 2 && w.output > width;
  }

  /// Shares out `visit(image, channel, rows)` for bands of the output's rows.
  template <class Visit>
  static void for_each_band(const Launch& launch, const Window& window, std::int64_t images, std::int64_t planes,
                            const Visit& visit) {
    StripBands(window, images, planes, launch.workers()).for_each(launch, visit);
  }

  template <int stride, class Rule>
  LATHE_INLINE static void walk(Strided<Element> y, Strided<const Element> x, const Window& window, Range rows,
                                const Rule& rule) {
    const WindowAxis& w = window.w;
    const std::int64_t top = window.h.cell(rows.begin);
    const bool ends_in_padding = window.h.cell(rows.end - 1, 2) >= window.h.input;
    const std::int64_t steps = rows.size() - (ends_in_padding ? 1 : 0);

    // Each step asks for as much of the next band as it uses of this one. In a dense view that may be the next plane.
    constexpr int output_bytes = width * sizeof(Element);
    constexpr int input_lines = ceil_div(stride * stride * output_bytes, 64);
    Lookahead inputs(x.data, window.h.cell(rows.end, 2) * x.stride, stride * stride * output_bytes / input_lines);
    Lookahead outputs(y.data, rows.end * y.stride, output_bytes);

    Sums empty;
    simd::unroll<vectors>([&](int v) { empty[v] = rule.start; });
    const auto add = [&](Sums sums, const Cells& cells, int ky) LATHE_INLINE_BODY {
      simd::unroll<vectors>([&](int v) { sums[v] = rule.add(sums[v], {cells[0][v], cells[1][v], cells[2][v]}, ky); });
      return sums;
    };
    const auto strip = [&]<Edge edge>(std::int64_t column) LATHE_INLINE_BODY {
      std::int64_t next = top * x.stride + std::max<std::int64_t>(w.cell(column), 0);
      const auto next_row = [&]() LATHE_INLINE_BODY {
        return read<stride, edge>(x.data + std::exchange(next, next + x.stride));
      };
      std::int64_t place = rows.begin * y.stride + column;
      simd::Array<decltype(rule.ending(edge, edge, 0)), vectors> endings;
      const auto expect = [&](Edge down) LATHE_INLINE_BODY {
        simd::unroll<vectors>([&](int v) { endings[v] = rule.ending(down, edge, v * lanes); });
      };
      const auto write = [&](Sums sums) LATHE_INLINE_BODY {
        Element* const to = y.data + std::exchange(place, place + y.stride);
        simd::unroll<vectors>([&](int v) { sums[v] = rule.finish(sums[v], endings[v]); });
        simd::unroll<vectors>([&](int v) { simd::store(to + v * lanes, sums[v]); });
      };

      // `started` is an output with its first row, and `waiting` one that lacks only its last.
      Sums started = empty;
      if (top >= 0) {
        started = add(empty, next_row(), 0);
      } else {
        next += x.stride;
      }
      Sums waiting = empty;
      const auto take = [&](const Cells& cells, bool as_middle, bool as_first) LATHE_INLINE_BODY {
        if (as_middle) waiting = add(started, cells, 1);
        if (as_first) started = add(empty, cells, 0);
      };
      if constexpr (stride == 1) take(next_row(), true, true);
      expect(top < 0 ? Edge::before : Edge::none);
      for (std::int64_t left = steps; left > 0; --left) {
        simd::unroll<input_lines>([&](int /*line*/) { inputs.advance<1>(); });
        outputs.advance<1>();
        if constexpr (stride == 2) take(next_row(), true, false);
        const Cells cells = next_row();
        write(add(waiting, cells, 2));
        expect(Edge::none);
        take(cells, stride == 1, true);
      }
      if (!ends_in_padding) return;
      if constexpr (stride == 2) take(next_row(), true, false);
      expect(Edge::after);
      write(waiting);
    };

    // The last strip steps back over the one before it.
    const std::int64_t last = w.output - width;
    const bool right_edge = w.cell(w.output - 1, 2) >= w.input;
    if (w.before > 0) strip.template operator()<Edge::before>(0);
    for (std::int64_t column = w.before * width; column < (right_edge ? last : w.output); column += width)
      strip.template operator()<Edge::none>(std::min(column, last));
    if (right_edge) strip.template operator()<Edge::after>(last);
  }

 private:
  using Sums = simd::Array<Floats, vectors>;
  using Cells = simd::Array<Sums, 3>;

  /// `x` is the first real cell.
  template <int stride, Edge edge>
  LATHE_INLINE static Cells read(const Element* x) {
    constexpr int first = edge == Edge::before ? 1 : 0;
    Cells cells;
    simd::unroll<vectors>([&](int v) {
      const Element* const from = x + v * stride * lanes;
      simd::Array<Floats, 2> both{simd::load<float>(from), simd::load<float>(from + (stride == 1 ? 1 : lanes))};
      if constexpr (stride == 2) both = simd::unzip(both[0], both[1]);
      cells[first][v] = both[0];
      cells[first + 1][v] = both[1];
    });
    // The remaining tap reads what another has, one lane on. With the stride 1 that is the middle one.
    const Floats zero(0);
    simd::unroll<vectors>([&](int v) {
      if constexpr (edge == Edge::before) {
        cells[0][v] = simd::slide_back(v == 0 ? zero : cells[stride][std::max(v - 1, 0)], cells[stride][v]);
      } else if (stride == 1 && (edge == Edge::none || v + 1 < vectors)) {
        cells[2][v] = simd::load<float>(x + v * lanes + 2);
      } else {
        const Sums& other = cells[2 - stride];
        cells[2][v] = simd::slide(other[v], v + 1 < vectors      ? other[std::min(v + 1, vectors - 1)]
                                            : edge == Edge::none ? load_one(x + stride * width)
                                                                 : zero);
      }
    });
    return cells;
  }

  LATHE_INLINE static Floats load_one(const Element* x) {
    if constexpr (std::same_as<Element, float>) return Floats(*x);
    return simd::load<float>(x, 1);
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
