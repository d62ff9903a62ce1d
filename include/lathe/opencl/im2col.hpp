#pragma once

#include <cstdint>

#include "lathe/opencl/sources/im2col.hpp"
#include "lathe/opencl/transfer.hpp"
#include "lathe/ops/im2col.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source im2col_source{"move/im2col.cl", im2col_text, {"im2col"}};

inline void im2col(Runtime& runtime, const Window& window, bool depthwise, std::int64_t multiplier, const Array& x,
                   const Array& patches) {
  const std::int64_t channels = depthwise ? 1 : x.shape.c;
  const Grid row(x.channels_last() ? channels : 1, window.w.size, window.h.size, x.channels_last() ? 1 : channels);
  const Grid grid(patches.shape.c, window.w.output, window.h.output, depthwise ? patches.shape.h : 1, x.shape.n);
  const Position& strides = patches.strides;
  const Walk walk{patches.offset,
                  {1, strides.w, window.w.output * strides.w, strides.h, depthwise ? strides.n : strides.h}};
  const auto zero = static_cast<std::uint32_t>(x.quantization.zero_point);
  const std::uint32_t one = x.element() == Element::f16 ? 0x3c00 : 0x3f800000;

  const Problem problem{"im2col", x.element(), x.channels_last(), {size_class(grid.count)}};
  runtime.dispatch(problem, im2col_source, Element::f32, x.wide() || patches.wide() || is_wide(window), {},
                   [&](const Program& program) {
                     runtime.launch(program.kernels[0], grid.count, grid, row, window, Divisor(multiplier), zero, one,
                                    static_cast<std::int32_t>(x.type.bytes), x, x.image(), patches, walk);
                   });
}

}  // namespace ocl

template <class T, class Layout>
struct Im2colImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, const Im2colCall<T, Layout, OpenCLMemory>& call) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    const std::string_view name = call.depthwise ? "depthwise_im2col" : "im2col";
    ocl::im2col(runtime, call.window, call.depthwise, call.multiplier, runtime.admit(name, "input", call.x),
                runtime.admit(name, "patches", call.patches));
  }
};

}  // namespace lathe::detail
