#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "lathe/opencl/gather.hpp"
#include "lathe/opencl/sources/bilinear.hpp"
#include "lathe/ops/resize.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source bilinear_source{"bilinear.cl", bilinear_text, {"bilinear"}};

/// The `Tap`s of bilinear.cl. Each column has one for each of `channels`, and lies `step` from the next.
inline cl_mem bilinear_table(Runtime& runtime, const Samplings& samplings, const Array& y, std::int64_t channels,
                             std::int64_t step) {
  Runtime::TableKey key{bilinear_taps, y.type.quantized ? 1 : 0, y.shape.h, y.shape.w, channels, step};
  std::ranges::copy(std::bit_cast<std::array<std::int64_t, sizeof samplings / 8>>(samplings), key.begin() + 6);
  return runtime.table(key, [&] {
    std::vector<std::array<std::int32_t, 2>> taps;
    const auto add = [&](const Blend& blend, std::int64_t stride, std::int64_t c) {
      const bool alone = blend.second == blend.first;
      const std::int32_t weight =
          y.type.quantized ? (alone ? 0 : blend.steps()) : std::bit_cast<std::int32_t>(alone ? -0.5F : blend.weight());
      taps.push_back({static_cast<std::int32_t>(blend.first * stride + c), weight});
    };
    for (std::int64_t i = 0; i < y.shape.w * channels; ++i) add(samplings.w.blend(i / channels), step, i % channels);
    for (std::int64_t h = 0; h < y.shape.h; ++h) add(samplings.h.blend(h), 1, 0);
    return taps;
  });
}

/// An NHWC image as one plane with a column for each element of a row, if that lets it be stored in fours.
inline std::optional<Array> as_plane(Array y) {
  if (!y.channels_last() || y.shape.c % 4 == 0 || y.strides.w != y.shape.c) return {};
  y.order = NCHW::order;
  y.shape = {y.shape.n, y.shape.h, y.shape.w * y.shape.c, 1};
  y.strides = {y.strides.n, y.strides.h, 1, 0};
  return y.alignment() >= 4 ? std::optional(y) : std::nullopt;
}

inline void bilinear(Runtime& runtime, const Samplings& samplings, const Array& x, const Array& output) {
  static constexpr std::array variants{Variant{"bilinear/8-rows", {8}}, Variant{"bilinear/2-rows", {2}},
                                       Variant{"bilinear/32-rows", {32}}, Variant{"bilinear/16-rows", {16}}};
  const std::optional<Array> plane = x.wide() ? std::nullopt : as_plane(output);
  const Array& y = plane ? *plane : output;
  const auto step = static_cast<std::int32_t>(plane ? x.strides.w : 1);
  cl_mem taps = bilinear_table(runtime, samplings, output, plane ? output.shape.c : 1, step);
  const bool last = y.channels_last();
  const bool large = runtime.overrides().large || y.shape.size() >= large_layer;
  const int aligned = std::min({y.alignment(), last ? x.alignment() : y.type.quantized ? 8 : 4, large ? 8 : 4});
  const int lanes = aligned >= 4 || large ? aligned : 1;
  const int fixed_step = y.type.quantized && !last && x.shape.w > 1 && runtime.is_large(y.shape.size()) ? step : 0;

  const Problem problem{"bilinear", y.element(), last, {size_class(y.shape.size()), lanes}};
  // Taller bands share more of the work along the width, as long as there are items enough to fill the device.
  const std::int64_t items = y.shape.size() / lanes;
  const std::int64_t wanted = runtime.traits().compute_units * std::int64_t{runtime.traits().desktop() ? 4096 : 512};
  const std::string_view name = items >= 32 * wanted && y.type.bytes < 4  ? "bilinear/32-rows"
                                : items >= 8 * wanted && y.type.quantized ? "bilinear/16-rows"
                                : items >= 2 * wanted                     ? "bilinear/8-rows"
                                                                          : "bilinear/2-rows";
  const Choice rule{index_of(variants, name), runtime.traits().group(y.type.quantized ? 128 : 256)};
  runtime.dispatch(problem, variants, rule, [&](const Variant& variant, int group) {
    const Program* program = runtime.program(bilinear_source, {y.element(), group, x.wide() || y.wide()},
                                             {{"CHANNELS_LAST", last}, {"LANES", lanes}, {"STEP", fixed_step}});
    if (program == nullptr) return false;
    const std::int64_t band = variant.sizes[0];
    const Grid grid(last ? y.shape.c / lanes : 1, last ? y.shape.w : y.shape.w / lanes, ceil_div(y.shape.h, band),
                    last ? 1 : y.shape.c, y.shape.n);
    runtime.launch(program->kernels[0], grid.count, grid, y.shape.h, band, taps, step, y.coding().flip, x, x.image(), y,
                   y.image());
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
