#pragma once

#include "lathe/opencl/kernels/base/on_host.hpp"
#include "lathe/ops/decode_boxes.hpp"

namespace lathe::detail {

template <>
struct DecodeBoxesImpl<F32, NHWC, OpenCL> {
  static void run(OpenCL& backend, const DecodeBoxesParams& params, const auto&... views) {
    ocl::run_on_host<DecodeBoxesJob>(backend, "host/decode_boxes", params, views...);
  }
};

}  // namespace lathe::detail
