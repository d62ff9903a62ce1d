#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "lathe/opencl/sources/convert_frame.hpp"
#include "lathe/opencl/transfer.hpp"
#include "lathe/ops/convert_frame.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source convert_frame_source{"move/convert_frame.cl", convert_frame_text, {"convert_frame"}};

/// The `Filter` of move/convert_frame.cl.
struct FrameFilter {
  std::int64_t start, step;
  Divisor width, cell;
  std::int64_t first, last;

  FrameFilter(const AreaFilter& filter)
      : start(filter.start),
        step(filter.step),
        width(filter.width),
        cell(filter.cell),
        first(filter.first),
        last(filter.last) {}
};

/// Its `Task`.
struct FrameTask {
  using AllIndices = void;
  struct Channel {
    std::array<std::int64_t, 3> factors;
    std::int64_t offset, fill;
  };

  std::array<FrameFilter, 2> down, across;
  Range rows, columns;
  std::array<Channel, 3> channels{};

  explicit FrameTask(const FrameSpec& spec)
      : down{spec.placement.h.filter(0), spec.placement.h.filter(1)},
        across{spec.placement.w.filter(0), spec.placement.w.filter(1)},
        rows(spec.placement.h.outputs),
        columns(spec.placement.w.outputs) {
    std::ranges::transform(spec.channels, channels.begin(), [](const FrameSpec::Channel& channel) {
      const auto& [factors, offset] = channel.formula;
      return Channel{{factors[0], factors[1], factors[2]}, offset, channel.fill};
    });
  }
};

/// Each channel's element for each 8-bit pixel.
template <class T>
cl_mem pixel_table(Runtime& runtime, const FrameSpec& spec, const Array& y) {
  const auto scaling = [&](std::size_t c) { return std::bit_cast<std::int64_t>(spec.channels[c].scaling); };
  const Runtime::TableKey key{pixel_values, y.type.bytes, y.type.range.lower, key_of(y.quantization),
                              scaling(0),   scaling(1),   scaling(2)};
  return runtime.table(key, [&] {
    std::vector<typename T::storage> table;
    for (const FrameSpec::Channel& channel : spec.channels) {
      for (int pixel = 0; pixel < 256; ++pixel) table.push_back(channel.scaling.element<T>(pixel, y.quantization));
    }
    return table;
  });
}

inline void convert_frame(Runtime& runtime, const FrameSpec& spec, bool yuv, const std::array<Array, 3>& x,
                          cl_mem table, Array y) {
  // The kernel goes along the frame's rows, as it reads more than it writes.
  if (spec.placement.transposed) {
    std::swap(y.shape.h, y.shape.w);
    std::swap(y.strides.h, y.strides.w);
  }
  const Grid grid(y.shape.w, y.shape.h);
  const Element element = y.type.floating ? y.element() : Element::q8;
  const bool wide = y.wide() || std::ranges::any_of(x, &Array::wide);
  const Problem problem{"convert_frame", element, y.channels_last(), {size_class(grid.count)}};
  runtime.dispatch(problem, convert_frame_source, element, wide, {{"YUV", yuv}}, [&](const Program& program) {
    runtime.launch(program.kernels[0], grid.count, grid, FrameTask(spec), table, x[0], x[0].image(), x[1], x[1].image(),
                   x[2], x[2].image(), y, y.image());
  });
}

}  // namespace ocl

template <class T, class Layout>
struct ConvertFrameImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, const FrameSpec& spec, const Frame<OpenCLMemory>& frame,
                  const ocl::DeviceView<T, Layout>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    const auto component = [&](std::size_t index) {
      const auto [plane, channel] = Component::of(frame.format(), index);
      return runtime.admit("convert_frame", "frame", frame.planes()[plane].slice(Axis::c, channel, 1));
    };
    const std::array x{component(0), component(1), component(2)};
    const ocl::Array output = runtime.admit("convert_frame", "output", y);
    ocl::convert_frame(runtime, spec, is_yuv(frame.format()), x, ocl::pixel_table<T>(runtime, spec, output), output);
  }
};

}  // namespace lathe::detail
