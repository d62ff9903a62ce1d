#pragma once

#include <cstdint>
#include <cstring>

#include "lathe/opencl/sources/fill_border.hpp"
#include "lathe/opencl/transfer.hpp"
#include "lathe/ops/fill_border.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source fill_border_source{"move/fill_border.cl", fill_border_text, {"fill_border"}};

inline void fill_border(Runtime& runtime, Border mode, Range rows, Range columns, std::uint32_t value,
                        const Array& image) {
  const auto [n, h, w, c] = image.shape;
  const std::int64_t in_rows = (h - rows.size()) * w;
  const std::int64_t sides = w - columns.size();
  const Grid grid(image.channels_last() ? c : 1, in_rows + rows.size() * sides, image.channels_last() ? 1 : c, n);

  const Problem problem{"fill_border", image.element(), image.channels_last(), {size_class(grid.count)}};
  runtime.dispatch(problem, fill_border_source, Element::f32, image.wide(), {}, [&](const Program& program) {
    runtime.launch(program.kernels[0], grid.count, grid, in_rows, Divisor(image.shape.w), Divisor(sides), rows, columns,
                   static_cast<std::int32_t>(mode), value, static_cast<std::int32_t>(image.type.bytes), image,
                   image.image());
  });
}

}  // namespace ocl

template <class T, class Layout>
struct FillBorderImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, const FillBorderCall<T, Layout, OpenCLMemory>& call) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    std::uint32_t bits = 0;
    std::memcpy(&bits, &call.constant, sizeof call.constant);
    ocl::fill_border(runtime, call.mode, call.rows, call.columns, bits,
                     runtime.admit("fill_border", "image", call.image));
  }
};

}  // namespace lathe::detail
