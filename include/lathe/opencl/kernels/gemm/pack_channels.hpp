// The host's side of gemm/pack_channels.cl.
#pragma once

#include "lathe/opencl/sources/pack_channels.hpp"
#include "lathe/opencl/transfer.hpp"

namespace lathe::detail::ocl {

inline constexpr Source pack_channels_source{"gemm/pack_channels.cl", pack_channels_text, {"pack_channels"}};

/// An NCHW image as NHWC, in scratch memory. Its channels make whole packets.
inline Array pack_channels(Runtime& runtime, const Array& x) {
  Array packed = x;
  packed.order = NHWC::order;
  packed = packed.dense_in(runtime.scratch(x.shape.size() * x.type.bytes), 0, x.shape);
  const Grid grid(2, x.shape.w, x.shape.h, ceil_div(x.shape.c * x.type.bytes, 32), x.shape.n);
  const Problem problem{"pack_channels", x.element(), false, {size_class(grid.count)}};
  runtime.dispatch(problem, pack_channels_source, x.element(), x.wide(), {}, [&](const Program& program) {
    runtime.launch(program.kernels[0], grid.count, grid, x.shape.c, x, x.image(), packed, packed.image());
  });
  return packed;
}

}  // namespace lathe::detail::ocl
