// The commonest depthwise layers in NCHW, on floats: 3x3, with the stride 1 or 2 and at most one cell of padding.
//
// Their weights fit in registers, so a strip of columns walks down the plane where it lies, and each input row is read
// once. That saves the copy that depthwise_nchw.hpp makes, which costs as much as nine taps.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/convolution/depthwise_filter.hpp"
#include "lathe/cpu/kernels/lookahead.hpp"
#include "lathe/cpu/runtime/nest.hpp"
#include "lathe/simd/blocks.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <FloatType T>
class Depthwise3x3 {
 public:
  using Filter = DepthwiseFilter<T, NCHW, simd::FloatTaps>;

  static bool suits(const Filter& filter, const ConvArguments<T>& call) {
    const auto usual = [](const WindowAxis& axis) {
      return axis.size == 3 && axis.dilation == 1 && axis.before <= 1 && axis.cell(axis.output - 1, 1) < axis.input;
    };
    const auto& [h, w] = call.window;
    return usual(h) && usual(w) && h.stride == w.stride && w.stride <= 2 && w.output > width &&
           filter.epilogue.only_clamps() && call.residual.data == nullptr;
  }

  static void run(const Launch& launch, const Filter& filter, const ConvArguments<T>& call) {
    const auto& [h, w] = call.window;
    // The strips of a band share cache lines, which should stay in the nearest cache.
    const std::int64_t band = std::max<std::int64_t>(4096 / (h.stride * w.input), 8);
    const Partition bands = split_axis(launch, call.batch * filter.channels, h.output, band);
    const Partition channels = split_axis(launch, call.batch, filter.channels, filter.channels);
    const Partition groups(bands.parts(), ceil_div(launch.tasks_wanted(), call.batch * channels.parts()));
    launch.run(call.batch * channels.parts() * groups.parts(), [&](std::int64_t task, Scratch /*scratch*/) {
      const std::int64_t n = task / groups.parts() / channels.parts();
      const Range some = channels[task / groups.parts() % channels.parts()];
      const Range group = groups[task % groups.parts()];
      for (std::int64_t c = some.begin; c < some.end; ++c) {
        const Plane plane{{call.x.at({.n = n, .c = c / filter.multiplier}), call.x.strides.h},
                          {call.y.at({.n = n, .c = c}), call.y.strides.h},
                          filter.weights.data() + 9 * c,
                          filter.epilogue.bias()[c],
                          filter.epilogue.clamp()};
        for (std::int64_t i = group.begin; i < group.end; ++i)
          (w.stride == 1 ? convolve<1> : convolve<2>)(plane, call.window, bands[i]);
      }
    });
  }

 private:
  using Element = typename T::storage;
  using Floats = simd::Floats;
  static constexpr int lanes = simd::lanes<float>;
  /// Two chains of sums keep an in-order core busy. Wider vectors would leave too many rows shorter than a strip.
  static constexpr int vectors = simd::registers == 32 && lanes == 4 ? 2 : 1;
  static constexpr int width = vectors * lanes;

  using Sums = simd::Array<Floats, vectors>;
  /// What a row has under each tap.
  using Cells = simd::Array<Sums, 3>;

  /// The end of a strip at which one cell is padding.
  enum class Edge : std::uint8_t { none, left, right };

  struct Plane {
    Strided<const Element> x;
    Strided<Element> y;
    const float* weights;  ///< [kx][ky]
    float bias;
    const Bounds<float>* clamp;
  };

  /// `x` is the first real cell.
  template <int stride, Edge edge>
  LATHE_INLINE static Cells read(const Element* x) {
    constexpr int first = edge == Edge::left ? 1 : 0;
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
      if constexpr (edge == Edge::left) {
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
    if constexpr (std::same_as<T, F32>) return Floats(*x);
    return simd::load<float>(x, 1);
  }

  template <int stride>
  LATHE_KERNEL static void convolve(const Plane& arguments, const Window& window, Range rows) {
    const Plane plane = arguments;  // A copy that no store can alias.
    const WindowAxis& w = window.w;
    simd::Array<Floats, 9> weights;
    simd::unroll<9>([&](int i) { weights[i] = Floats(plane.weights[i]); });
    const Bounds<float> bounds = plane.clamp != nullptr ? *plane.clamp : Bounds<float>{};
    const std::int64_t top = window.h.cell(rows.begin);
    const bool ends_in_padding = window.h.cell(rows.end - 1, 2) >= window.h.input;
    const std::int64_t steps = rows.size() - (ends_in_padding ? 1 : 0);

    // Each step asks for as much of the next band as it uses of this one. In a dense view that may be the next plane.
    constexpr int output_bytes = width * sizeof(Element);
    constexpr int input_lines = ceil_div(stride * stride * output_bytes, 64);
    Lookahead inputs(plane.x.data, window.h.cell(rows.end, 2) * plane.x.stride,
                     stride * stride * output_bytes / input_lines);
    Lookahead outputs(plane.y.data, rows.end * plane.y.stride, output_bytes);

    Sums bias;
    simd::unroll<vectors>([&](int v) { bias[v] = Floats(plane.bias); });
    const auto add = [&](Sums sums, const Cells& cells, int ky) LATHE_INLINE_BODY {
      simd::unroll<3 * vectors>([&](int i) {
        sums[i % vectors] =
            simd::fma(cells[i / vectors][i % vectors], weights[i / vectors * 3 + ky], sums[i % vectors]);
      });
      return sums;
    };
    const auto walk = [&]<Edge edge>(std::int64_t column) LATHE_INLINE_BODY {
      std::int64_t next = top * plane.x.stride + std::max<std::int64_t>(w.cell(column), 0);
      const auto next_row = [&]() LATHE_INLINE_BODY {
        return read<stride, edge>(plane.x.data + std::exchange(next, next + plane.x.stride));
      };
      std::int64_t place = rows.begin * plane.y.stride + column;
      const auto write = [&](Sums sums) LATHE_INLINE_BODY {
        if (plane.clamp != nullptr) {
          simd::unroll<vectors>(
              [&](int v) { sums[v] = simd::clamp(sums[v], Floats(bounds.lower), Floats(bounds.upper)); });
        }
        Element* const y = plane.y.data + std::exchange(place, place + plane.y.stride);
        simd::unroll<vectors>([&](int v) { simd::store(y + v * lanes, sums[v]); });
      };

      // `started` is an output with its first row, and `waiting` one that lacks only its last.
      Sums started = bias;
      if (top >= 0) {
        started = add(bias, next_row(), 0);
      } else {
        next += plane.x.stride;
      }
      Sums waiting = bias;
      const auto take = [&](const Cells& cells, bool as_middle, bool as_first) LATHE_INLINE_BODY {
        if (as_middle) waiting = add(started, cells, 1);
        if (as_first) started = add(bias, cells, 0);
      };
      if constexpr (stride == 1) take(next_row(), true, true);
      for (std::int64_t left = steps; left > 0; --left) {
        simd::unroll<input_lines>([&](int /*line*/) { inputs.advance<1>(); });
        outputs.advance<1>();
        if constexpr (stride == 2) take(next_row(), true, false);
        const Cells cells = next_row();
        write(add(waiting, cells, 2));
        take(cells, stride == 1, true);
      }
      if (!ends_in_padding) return;
      if constexpr (stride == 2) take(next_row(), true, false);
      write(waiting);
    };

    // The last strip steps back over the one before it.
    const std::int64_t last = w.output - width;
    const bool right_edge = w.cell(w.output - 1, 2) >= w.input;
    if (w.before > 0) walk.template operator()<Edge::left>(0);
    for (std::int64_t column = w.before * width; column < (right_edge ? last : w.output); column += width)
      walk.template operator()<Edge::none>(std::min(column, last));
    if (right_edge) walk.template operator()<Edge::right>(last);
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
