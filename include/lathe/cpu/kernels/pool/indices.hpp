// Where the maximum of each window lies.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/pool/image.hpp"
#include "lathe/cpu/kernels/reduce/first_best.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// `count` contiguous indices: of a run of outputs in a plane, or else of the channels of a pixel.
template <bool planar, class Element>
LATHE_KERNEL void find_maxima(std::int32_t* y, std::int64_t count, PixelGrid<const Element> x, const Window& window,
                              const WindowRun& rows, const WindowRun& columns) {
  const std::int64_t lane_stride = planar ? window.w.stride : 1;
  const std::int64_t lane_cells = planar ? window.w.stride : 0;
  constexpr int lanes = simd::lanes<float>;
  for (std::int64_t first = 0; first < count; first += lanes) {
    const auto used = static_cast<int>(std::min<std::int64_t>(count - first, lanes));
    const auto load = [&](std::int64_t row, std::int64_t column) {
      const Element* const cell = x.at(row, column) + first * lane_stride;
      if (lane_stride == 1) return simd::load_up_to<float>(cell, used);
      simd::Array<Element, lanes> gathered;
      simd::unroll<lanes>([&](int i) { gathered[i] = cell[std::min(i, used - 1) * lane_stride]; });
      return simd::load<float>(&gathered[0]);
    };
    const auto index = [&](std::int64_t row, std::int64_t column) {
      return simd::Ints(static_cast<std::int32_t>(row * window.w.input + column + first * lane_cells));
    };
    FirstBest best(load(rows.first_cell, columns.first_cell), index(rows.first_cell, columns.first_cell));
    for (std::int64_t ky = 0; ky < rows.taps; ++ky) {
      for (std::int64_t kx = ky == 0 ? 1 : 0; kx < columns.taps; ++kx) {
        const std::int64_t row = rows.first_cell + ky * window.h.dilation;
        const std::int64_t column = columns.first_cell + kx * window.w.dilation;
        best.offer(load(row, column), index(row, column));
      }
    }
    const simd::Ints lane = xsimd::min(simd::iota<std::int32_t>(), simd::Ints(used - 1));
    simd::store(y + first, best.indices() + lane * static_cast<std::int32_t>(lane_cells), used);
  }
}

template <class T, class Layout>
void pool_indices(const Launch& launch, const Window& window, const View<const T, Layout>& x,
                  const View<S32, Layout>& indices) {
  constexpr bool planar = std::same_as<Layout, NCHW>;
  const std::int64_t planes = planar ? x.shape().c : 1;
  run_ranges(launch, x.shape().n * planes * window.h.output, [&](Range items, Scratch /*scratch*/) {
    for (std::int64_t item = items.begin; item < items.end; ++item) {
      const std::int64_t image = item / window.h.output;
      const Position corner{.n = image / planes, .c = image % planes};
      const std::int64_t row = item % window.h.output;
      const PixelGrid<const typename T::storage> grid{x.data(corner), x.strides().h, x.strides().w};
      for_each_window_run(window.h, false, {row, row + 1}, 1, [&](const WindowRun& rows) {
        const std::int64_t limit = planar ? max_elements : 1;
        for_each_window_run(window.w, false, {0, window.w.output}, limit, [&](const WindowRun& columns) {
          find_maxima<planar>(indices.data({corner.n, row, columns.outputs.begin, corner.c}),
                              planar ? columns.outputs.size() : x.shape().c, grid, window, rows, columns);
        });
      });
    }
  });
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
