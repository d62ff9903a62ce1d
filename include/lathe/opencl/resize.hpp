#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "lathe/opencl/gather.hpp"
#include "lathe/opencl/sources/bilinear.hpp"
#include "lathe/ops/resize.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source bilinear_source{"bilinear.cl", bilinear_text, {"bilinear"}};

/// The `Tap`s of bilinear.cl.
inline cl_mem bilinear_table(Runtime& runtime, const Samplings& samplings, const Array& y) {
  Runtime::TableKey key{bilinear_taps, y.type.quantized ? 1 : 0, y.shape.h, y.shape.w};
  std::ranges::copy(std::bit_cast<std::array<std::int64_t, sizeof samplings / 8>>(samplings), key.begin() + 4);
  return runtime.table(key, [&] {
    std::vector<std::array<std::int32_t, 4>> taps;
    for (std::int64_t i = 0; i < y.shape.h + y.shape.w; ++i) {
      const Blend blend = i < y.shape.h ? samplings.h.blend(i) : samplings.w.blend(i - y.shape.h);
      taps.push_back({static_cast<std::int32_t>(blend.first), static_cast<std::int32_t>(blend.second),
                      y.type.quantized ? blend.steps() : std::bit_cast<std::int32_t>(blend.weight())});
    }
    return taps;
  });
}

inline void bilinear(Runtime& runtime, const Samplings& samplings, const Array& x, const Array& y) {
  static constexpr std::array variants{Variant{"bilinear/8-rows", {8}}, Variant{"bilinear/2-rows", {2}},
                                       Variant{"bilinear/16-rows", {16}}};
  const bool last = y.channels_last();
  const bool large = runtime.overrides().large || y.shape.size() >= large_layer;
  const int aligned = std::min({y.alignment(), last ? x.alignment() : 4, large ? 8 : 4});
  const int lanes = aligned >= 4 || large ? aligned : 1;

  const Problem problem{"bilinear", y.element(), last, {size_class(y.shape.size()), lanes}};
  const Choice rule{large || !runtime.traits().desktop() ? 0U : 1U, runtime.traits().group()};
  runtime.dispatch(problem, variants, rule, [&](const Variant& variant, int group) {
    const Program* program = runtime.program(bilinear_source, {y.element(), group, x.wide() || y.wide()},
                                             {{"CHANNELS_LAST", last}, {"LANES", lanes}});
    if (program == nullptr) return false;
    const std::int64_t band = variant.sizes[0];
    const Grid grid(last ? y.shape.c / lanes : 1, last ? y.shape.w : y.shape.w / lanes, ceil_div(y.shape.h, band),
                    last ? 1 : y.shape.c, y.shape.n);
    runtime.launch(program->kernels[0], grid.count, grid, y.shape.h, band, bilinear_table(runtime, samplings, y),
                   y.coding().flip, x, x.image(), y, y.image());
    return true;
  });
}

}  // namespace ocl

template <class T, class Layout>
struct BilinearImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, const Samplings& samplings, const ocl::DeviceView<const T, Layout>& x,
                  const ocl::DeviceView<T, Layout>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    ocl::bilinear(runtime, samplings, runtime.admit("resize", "input", x), runtime.admit("resize", "output", y));
  }
};

}  // namespace lathe::detail
