#pragma once

#include <cstdint>

#include "lathe/opencl/kernels/gemm/gemm.hpp"
#include "lathe/ops/fully_connected.hpp"

namespace lathe::detail {
namespace ocl {

/// Each image as one pixel, its elements in (h, w, c) order. That takes a copy unless they already lie so.
inline Array flatten(Runtime& runtime, const Array& x) {
  Array rows = x;
  if (!x.runs_as_one({Axis::h, Axis::w, Axis::c}) || x.run_stride({Axis::h, Axis::w, Axis::c}) != 1) {
    rows.order = NHWC::order;
    rows = rows.dense_in(runtime.scratch(x.shape.size() * x.type.bytes), 0, x.shape);
    convert(runtime, x, rows);
  }
  rows.order = NHWC::order;
  rows.shape = {x.shape.n, 1, 1, x.shape.h * x.shape.w * x.shape.c};
  rows.strides = {.n = rows.strides.n, .c = 1};
  return rows;
}

inline void fully_connected(Runtime& runtime, const Gemm& gemm, Array x, Array y) {
  gemm.require_own(runtime);
  // With one pixel an image and contiguous channels, the layouts are the same, and the channels are the better vector.
  if (y.shape.h * y.shape.w == 1) {
    x = flatten(runtime, x);
    if (y.strides.c <= 1) y.order = NHWC::order;
    x.order = y.order;
  }
  const Window window{{.input = x.shape.h, .output = x.shape.h}, {.input = x.shape.w, .output = x.shape.w}};
  gemm.run(runtime, {window, x, y, false, y});
}

}  // namespace ocl

template <class T, class Layout>
class FullyConnectedImpl<T, Layout, OpenCL> {
 public:
  FullyConnectedImpl(OpenCL& backend, const ConvLayer<T>& layer)
      : gemm_(ocl::runtime_of(backend), layer.spec.name, layer.weights, 1, {.channels_last = true}) {}

  void run(OpenCL& backend, const ConvCall<T, Layout, OpenCLMemory>& call) const {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    ocl::fully_connected(runtime, gemm_, runtime.admit(gemm_.name(), "input", call.x),
                         runtime.admit(gemm_.name(), "output", call.y));
  }

 private:
  ocl::Gemm gemm_;
};

}  // namespace lathe::detail
