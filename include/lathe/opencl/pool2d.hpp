#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "lathe/opencl/arg_reduce.hpp"
#include "lathe/opencl/kernels/window/stencil.hpp"
#include "lathe/opencl/reduce.hpp"
#include "lathe/opencl/sources/pool2d.hpp"
#include "lathe/ops/pool2d.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source pool2d_source{"window/pool2d.cl", pool2d_text, {"pool2d"}};

struct Pooling {
  Pool kind;
  bool count_padding;
  Window window;
  Array x, y;
  std::optional<Array> indices;
};

/// The table that `find_multiplier` in window/pool2d.cl reads. Few rows and columns differ in their counts.
inline std::vector<std::int32_t> pool_factors(const Pooling& pool) {
  std::vector<std::int32_t> table;
  const auto classify = [&](const WindowAxis& axis) {
    std::vector<std::int64_t> counts;
    for (std::int64_t out = 0; out < axis.output; ++out) {
      const std::int64_t count = pool.kind == Pool::max ? 1 : counted_cells(axis, out, pool.count_padding);
      table.push_back(static_cast<std::int32_t>(std::ranges::find(counts, count) - counts.begin()));
      if (table.back() == std::ssize(counts)) counts.push_back(count);
    }
    return counts;
  };
  const std::vector<std::int64_t> heights = classify(pool.window.h);
  const std::vector<std::int64_t> widths = classify(pool.window.w);

  const std::int64_t start = std::ssize(table);
  for (std::int64_t i = 0; std::int32_t& entry : table) {
    entry = static_cast<std::int32_t>(i++ < pool.window.h.output ? start + 2 * std::ssize(widths) * entry : 2 * entry);
  }
  for (const std::int64_t height : heights) {
    for (const std::int64_t width : widths) {
      const Multiplier multiplier = mean_multiplier(pool.x.quantization, pool.y.quantization, height * width);
      table.insert(table.end(), {multiplier.mantissa, multiplier.exponent});
    }
  }
  return table;
}

inline bool is_global(const Window& window) {
  const auto whole = [](const WindowAxis& axis) {
    return axis.output == 1 && axis.before == 0 && axis.size == axis.input && axis.extent() == axis.input;
  };
  return whole(window.h) && whole(window.w);
}

inline void global_pool(Runtime& runtime, const Pooling& pool) {
  if (pool.indices) arg_reduce(runtime, ArgReduce::max, Axis::h | Axis::w, pool.x, *pool.indices);
  const Reduce kind = pool.kind == Pool::max ? Reduce::max : Reduce::mean;
  reduce(runtime, kind, Axis::h | Axis::w, pool.x, pool.y, pool.kind == Pool::l2);
}

inline void sliding_pool(Runtime& runtime, const Pooling& pool) {
  const Window& window = pool.window;
  const Array& x = pool.x;
  const Array& y = pool.y;
  const Array& indices = pool.indices ? *pool.indices : y;

  cl_mem factors = nullptr;
  const bool requantizes = x.quantization != y.quantization;
  if (requantizes) {
    const auto [h, w] = window;
    factors = runtime.table({pool_multipliers, key_of(x.quantization), key_of(y.quantization),
                             2 * static_cast<int>(pool.kind) + (pool.count_padding ? 1 : 0),      //
                             h.input, h.output, h.size, h.stride, h.dilation, h.before, h.after,  //
                             w.input, w.output, w.size, w.stride, w.dilation, w.before, w.after},
                            [&] { return pool_factors(pool); });
  }

  const Stencil stencil(window, x, y);
  const auto variants = stencil.variants(!requantizes && !pool.indices);
  const Problem problem = stencil.problem(pool.kind == Pool::max ? "max_pool" : "average_pool");
  const Choice rule = stencil.rule(runtime.traits(), Stencil::Work::pooling);
  runtime.dispatch(problem, variants, rule, [&](const Variant& variant, int group) {
    auto [target, macros, grid, tiled] = stencil.lay_out(variant, group);
    target.wide = target.wide || indices.wide() || window.taps() >= narrow_limit / 256;
    const Program* program =
        runtime.program(pool2d_source, target, macros.add({{"KIND", tiled ? pool.kind : Pool::max}}));
    if (program == nullptr) return false;
    if (tiled) {
      runtime.launch(program->kernels[0], grid.count, grid, window, pool.count_padding, x, x.image(), x.coding(), y,
                     y.image());
    } else {
      runtime.launch(program->kernels[0], grid.count, grid, window, static_cast<std::int32_t>(pool.kind),
                     pool.count_padding, factors, requantizes,  //
                     x, x.image(), x.coding(), y, y.image(), y.coding(), indices, indices.image(),
                     pool.indices.has_value());
    }
    return true;
  });
}

}  // namespace ocl

template <class T, class Layout>
struct Pool2dImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, const PoolCall<T, Layout, OpenCLMemory>& call) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    ocl::Pooling pool{call.kind,
                      call.count_padding,
                      call.window,
                      runtime.admit("pool2d", "input", call.x),
                      runtime.admit("pool2d", "output", call.y),
                      {}};
    if (call.indices) pool.indices = runtime.admit("pool2d", "indices", *call.indices);
    (ocl::is_global(call.window) ? ocl::global_pool : ocl::sliding_pool)(runtime, pool);
  }
};

}  // namespace lathe::detail
