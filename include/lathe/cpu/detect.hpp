#pragma once

#include "lathe/cpu/kernels/base/job.hpp"
#include "lathe/ops/detect.hpp"

namespace lathe::detail {

template <>
struct DetectImpl<F32, NHWC, Cpu> {
  static void run(Cpu& backend, const DetectParams& params, const auto&... views) {
    const DetectJob job{params, views...};
    cpu::run_job(backend, "detect", static_cast<double>(job.scores.shape().size()), job);
  }
};

}  // namespace lathe::detail
