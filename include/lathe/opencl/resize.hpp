#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "lathe/opencl/kernels/move/gather.hpp"
#include "lathe/opencl/sources/bilinear.hpp"
#include "lathe/ops/resize.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source bilinear_source{"move/bilinear.cl", bilinear_text, {"bilinear"}};

/// The weight of a `Tap` or of a `Gap`'s row in move/bilinear.cl.
inline std::int32_t weight_bits(const Blend& blend, bool quantized) {
  const bool alone = blend.second == blend.first;
  return quantized ? (alone ? 0 : blend.steps()) : std::bit_cast<std::int32_t>(alone ? -0.5F : blend.weight());
}

/// `key`, with the sampling at its end.
inline Runtime::TableKey table_key(const Sampling& sampling, Runtime::TableKey key) {
  std::ranges::copy_backward(std::bit_cast<std::array<std::int64_t, sizeof sampling / 8>>(sampling), key.end());
  return key;
}

/// The `Tap`s of move/bilinear.cl. Each column has one for each of `channels`, and lies `step` from the next. With
/// `paired`, a cell that stands alone becomes the next of the one before, so that every tap has two cells.
inline cl_mem bilinear_columns(Runtime& runtime, const Sampling& sampling, const Array& y, std::int64_t channels,
                               std::int64_t step, bool paired) {
  const Runtime::TableKey key{bilinear_taps, y.type.quantized ? 1 : 0, y.shape.w, channels, step, paired ? 1 : 0};
  return runtime.table(table_key(sampling, key), [&] {
    std::vector<std::array<std::int32_t, 2>> taps;
    for (std::int64_t i = 0; i < y.shape.w * channels; ++i) {
      const Blend blend = sampling.blend(i / channels);
      const bool shifts = paired && blend.second == blend.first && blend.first > 0;
      taps.push_back({static_cast<std::int32_t>((blend.first - (shifts ? 1 : 0)) * step + i % channels),
                      shifts ? 1 << 15 : weight_bits(blend, y.type.quantized)});
    }
    return taps;
  });
}

/// As in move/bilinear.cl.
struct Gap {
  std::int32_t cell = 0, row = 0, count = 0, unused = 0;
  std::array<std::int32_t, 8> weights{};
};

/// The `Task` of move/bilinear.cl.
struct BilinearTask {
  Coding input, output;
  Multiplier multiplier;
};

/// Calls `visit` with each gap, which has at most `most` rows. The last one only ends the one before.
template <class Visit>
void for_each_gap(const Sampling& sampling, const Array& y, int most, const Visit& visit) {
  Gap gap;
  std::int64_t below = 0;  // The row that the gap ends in, or its own while it needs no other.
  const auto start = [&](std::int64_t cell, std::int64_t row) {
    if (row > 0) visit(gap);
    gap = {static_cast<std::int32_t>(cell), static_cast<std::int32_t>(row)};
    below = cell;
  };
  for (std::int64_t h = 0; h < y.shape.h; ++h) {
    const Blend blend = sampling.blend(h);
    if (h == 0 || blend.first != gap.cell || gap.count == most) {
      if (below != gap.cell && below != blend.first) start(below, h);
      start(blend.first, h);
    }
    gap.weights.at(static_cast<std::size_t>(gap.count++)) = weight_bits(blend, y.type.quantized);
    below = std::max(below, blend.second);
  }
  start(below, y.shape.h);
  visit(gap);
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
  static constexpr std::array variants{Variant{"bilinear/2-gaps", {2}}, Variant{"bilinear/3-gaps", {3}},
                                       Variant{"bilinear/6-gaps", {6}}};
  const std::optional<Array> plane = x.wide() ? std::nullopt : as_plane(output);
  const Array& y = plane ? *plane : output;
  const auto step = static_cast<std::int32_t>(plane ? x.strides.w : 1);
  const bool last = y.channels_last();
  const bool large = runtime.overrides().large || y.shape.size() >= large_layer;
  const int aligned = std::min({y.alignment(), last ? x.alignment() : y.type.quantized ? 8 : 4, large ? 8 : 4});
  const int lanes = aligned >= 4 || large ? aligned : 1;
  const int fixed_step = y.type.quantized && !last && x.shape.w > 1 && runtime.is_large(y.shape.size()) ? step : 0;
  cl_mem taps = bilinear_columns(runtime, samplings.w, output, plane ? output.shape.c : 1, step, fixed_step != 0);

  // Small layers share two programs, whatever their factors.
  const std::int64_t factor = std::clamp<std::int64_t>(ceil_div(y.shape.h, x.shape.h), large ? 1 : 2, large ? 8 : 4);
  const auto gap_rows = static_cast<int>(std::bit_ceil(static_cast<unsigned>(factor)));
  std::int64_t count = -1;
  for_each_gap(samplings.h, y, gap_rows, [&](const Gap&) { ++count; });
  const Runtime::TableKey key{bilinear_gaps, y.type.quantized ? 1 : 0, y.shape.h, gap_rows};
  cl_mem gaps = runtime.table(table_key(samplings.h, key), [&] {
    std::vector<Gap> table;
    for_each_gap(samplings.h, y, gap_rows, [&](const Gap& gap) { table.push_back(gap); });
    table.resize(table.size() + variants.back().sizes[0], table.back());  // They fill the last item's band.
    return table;
  });

  const bool rescales = x.quantization != y.quantization;
  const BilinearTask task{x.coding(), y.coding(),
                          rescales ? mean_multiplier(x.quantization, y.quantization, 128) : Multiplier{}};

  const Problem problem{"bilinear", y.element(), last, {size_class(y.shape.size()), lanes, gap_rows}};
  // Taller bands share more of the work along the width, which is most of it in a plane of bytes.
  const std::string_view name = !large || !y.type.quantized ? "bilinear/2-gaps"
                                : last || gap_rows > 2      ? "bilinear/3-gaps"
                                                            : "bilinear/6-gaps";
  const Choice rule{index_of(variants, name), runtime.traits().group(y.type.quantized ? 128 : 256)};
  runtime.dispatch(problem, variants, rule, [&](const Variant& variant, int group) {
    const int band = variant.sizes[0];
    const Program* program = runtime.program(bilinear_source, {y.element(), group, x.wide() || y.wide()},
                                             {{"CHANNELS_LAST", last},
                                              {"LANES", lanes},
                                              {"STEP", fixed_step},
                                              {"GAPS", band},
                                              {"GAP_ROWS", gap_rows},
                                              {"RESCALES", rescales}});
    if (program == nullptr) return false;
    const Grid grid(last ? y.shape.c / lanes : 1, last ? y.shape.w : y.shape.w / lanes, last ? 1 : y.shape.c,
                    ceil_div(count, band), y.shape.n);
    runtime.launch(program->kernels[0], grid.count, grid, taps, gaps, step, task, x, x.image(), y, y.image());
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
