// The host's side of elementwise/convert.cl, which transfers and fully connected layers use too.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "lathe/core/rescale.hpp"
#include "lathe/opencl/backend.hpp"
#include "lathe/opencl/sources/convert.hpp"

namespace lathe::detail::ocl {

inline constexpr Source convert_source{"elementwise/convert.cl", convert_text, {"convert_rows", "convert_blocks"}};

struct ConvertTask {
  enum Route : std::uint8_t { copy, requantize, by_float };

  struct Format {
    std::int32_t bytes = 0;
    std::int32_t aligned = 0;
    Coding coding;
    float scale = 0;
  };

  std::int32_t route = copy;
  Format from, to;
  Multiplier multiplier;
};

/// Entry q is the least float that quantises to the type's q-th value or a greater one, as sign and magnitude.
inline std::vector<std::int32_t> find_thresholds(const Array& y, Ties ties) {
  const Quantization as_unsigned{y.quantization.scale, y.coding().zero};
  std::vector<std::int32_t> thresholds(256);
  for (int q = 1; q < 256; ++q) {
    Bounds<std::int64_t> order{-0x7f800000, 0x7f800000};  // The infinities.
    while (order.upper - order.lower > 1) {
      const std::int64_t middle = (order.lower + order.upper) / 2;
      const auto value = std::bit_cast<float>(static_cast<std::uint32_t>(middle < 0 ? 0x80000000 - middle : middle));
      (quantize<QASYMM8>(value, as_unsigned, ties) >= q ? order.upper : order.lower) = middle;
    }
    thresholds[static_cast<std::size_t>(q)] = static_cast<std::int32_t>(order.upper);
  }
  return thresholds;
}

inline ConvertTask make_convert_task(const Array& x, const Array& y) {
  const auto format = [](const Array& array) {
    return ConvertTask::Format{static_cast<std::int32_t>(array.type.bytes), 0, array.coding(),
                               array.quantization.scale};
  };
  ConvertTask task{ConvertTask::by_float, format(x), format(y), {}};
  if (x.type.name == y.type.name && x.quantization == y.quantization) {
    task.route = ConvertTask::copy;
  } else if (x.type.quantized && y.type.quantized) {
    task.route = ConvertTask::requantize;
    task.multiplier = mean_multiplier(x.quantization, y.quantization);
  }
  return task;
}

inline void convert(Runtime& runtime, const Array& x, const Array& y, Ties ties = Ties::away) {
  static constexpr std::array rows{Variant{"convert/rows"}};
  static constexpr std::array blocks{Variant{"convert/blocks"}};

  ConvertTask task = make_convert_task(x, y);
  cl_mem thresholds = nullptr;
  if (x.type.floating && y.type.quantized) {
    thresholds =
        runtime.table({quantize_thresholds, key_of(y.quantization), y.type.range.lower, static_cast<int>(ties)},
                      [&] { return find_thresholds(y, ties); });
  }

  // If the input is contiguous along another axis than the output, that axis comes second.
  Dimensions dimensions(y, all_axes, {x.strides, y.strides});
  auto& at = dimensions.at;
  auto* const contiguous = std::ranges::find_if(at, [](const auto& dimension) { return dimension.strides[0] == 1; });
  const bool turns = contiguous != at.begin() && contiguous != at.end() && at[0].strides[0] != 1;
  if (turns) std::swap(at[1], *contiguous);
  Dimensions from_input = dimensions;
  if (turns) std::swap(from_input.at[0], from_input.at[1]);
  task.from.aligned = from_input.alignment(0, x.start_alignment()) >= 4 ? 1 : 0;
  task.to.aligned = dimensions.alignment(1, y.start_alignment()) >= 4 ? 1 : 0;

  const Problem problem{"convert", x.element(), y.channels_last(), {size_class(y.shape.size()), turns ? 1 : 0}};
  runtime.dispatch(problem, turns ? blocks : rows, {0, runtime.traits().group()}, [&](const Variant&, int group) {
    const Program* program = runtime.program(convert_source, {Element::f32, group, x.wide() || y.wide()}, {});
    if (program == nullptr) return false;
    if (!turns) {
      const Grid grid = dimensions.grid(4);
      runtime.launch(program->kernels[0], grid.count, grid, at[0].size, task, thresholds, x,
                     dimensions.walk(0, x.offset), y, dimensions.walk(1, y.offset));
      return true;
    }
    const std::int64_t patch = std::min<std::int64_t>(ceil_div(at[0].size, 4), 8);
    const Grid grid(patch, ceil_div(at[1].size, 4), ceil_div(at[0].size, 4 * patch), at[2].size, at[3].size);
    const auto walk = [&](std::size_t i, const Array& array) {
      return Walk{array.offset,
                  {at[0].strides.at(i), at[1].strides.at(i), 0, at[2].strides.at(i), at[3].strides.at(i)}};
    };
    runtime.launch(program->kernels[1], grid.count, grid, at[0].size, at[1].size, task, thresholds, x, walk(0, x), y,
                   walk(1, y));
    return true;
  });
}

}  // namespace lathe::detail::ocl
