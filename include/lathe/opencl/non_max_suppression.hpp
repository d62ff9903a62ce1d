#pragma once

#include "lathe/opencl/kernels/base/on_host.hpp"
#include "lathe/ops/non_max_suppression.hpp"

namespace lathe::detail {

template <>
struct NonMaxSuppressionImpl<F32, NHWC, OpenCL> {
  static void run(OpenCL& backend, const NonMaxSuppressionParams& params, const auto&... views) {
    ocl::run_on_host<NonMaxSuppressionJob>(backend, "host/non_max_suppression", params, views...);
  }
};

}  // namespace lathe::detail
