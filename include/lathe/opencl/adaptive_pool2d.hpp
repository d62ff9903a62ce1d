#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "lathe/opencl/pool2d.hpp"
#include "lathe/opencl/sources/adaptive_pool2d.hpp"
#include "lathe/ops/adaptive_pool2d.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source adaptive_pool2d_source{"window/adaptive_pool2d.cl", adaptive_pool2d_text, {"adaptive_pool2d"}};

struct AdaptiveWindows {
  using AllIndices = void;
  std::int64_t input, fewest_cells;
  Divisor output;

  AdaptiveWindows(std::int64_t from, std::int64_t to)
      : input(from), fewest_cells(AdaptiveAxis{from, to}.fewest_cells()), output(to) {}
};

inline void adaptive_pool(Runtime& runtime, Pool kind, const Array& x, const Array& y) {
  const auto [n, h, w, c] = y.shape;
  const AdaptiveWindows down(x.shape.h, h);
  const AdaptiveWindows across(x.shape.w, w);
  const bool requantizes = x.quantization != y.quantization;
  std::array<Multiplier, 4> factors;
  std::int64_t cells = 0;
  for (std::int64_t i = 0; Multiplier & factor : factors) {
    cells = (down.fewest_cells + i / 2) * (across.fewest_cells + i % 2);
    if (requantizes) factor = mean_multiplier(x.quantization, y.quantization, kind == Pool::max ? 1 : cells);
    ++i;
  }

  const int lanes = x.channels_last() && std::min(x.alignment(), y.alignment()) >= 4 ? 4 : 1;
  const Grid grid(x.channels_last() ? c / lanes : 1, w, h, x.channels_last() ? 1 : c, n);
  const bool wide =
      x.wide() || y.wide() || std::max(down.input * h, across.input * w) >= narrow_limit || cells >= narrow_limit / 256;
  const Problem problem{"adaptive_pool", x.element(), x.channels_last(), {size_class(grid.count), size_class(cells)}};
  runtime.dispatch(problem, adaptive_pool2d_source, x.element(), wide, {{"LANES", lanes}}, [&](const Program& program) {
    runtime.launch(program.kernels[0], grid.count, grid, down, across, kind == Pool::max, requantizes, factors,  //
                   x, x.image(), x.coding(), y, y.image(), y.coding());
  });
}

}  // namespace ocl

template <class T, class Layout>
struct AdaptivePool2dImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, const AdaptivePoolCall<T, Layout, OpenCLMemory>& call) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    const ocl::Array x = runtime.admit("adaptive_pool2d", "input", call.x);
    const ocl::Array y = runtime.admit("adaptive_pool2d", "output", call.y);
    if (const auto pool = call.as_pool()) return Pool2dImpl<T, Layout, OpenCL>::run(backend, *pool);
    ocl::adaptive_pool(runtime, call.kind, x, y);
  }
};

}  // namespace lathe::detail
