#pragma once

#include "lathe/opencl/kernels/base/on_host.hpp"
#include "lathe/ops/detect.hpp"

namespace lathe::detail {

template <>
struct DetectImpl<F32, NHWC, OpenCL> {
  static void run(OpenCL& backend, const DetectParams& params, const auto&... views) {
    ocl::run_on_host<DetectJob>(backend, "host/detect", params, views...);
  }
};

}  // namespace lathe::detail
