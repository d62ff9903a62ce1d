#pragma once

#include "lathe/cpu/kernels/base/job.hpp"
#include "lathe/ops/non_max_suppression.hpp"

namespace lathe::detail {

template <>
struct NonMaxSuppressionImpl<F32, NHWC, Cpu> {
  static void run(Cpu& backend, const NonMaxSuppressionParams& params, const auto&... views) {
    const NonMaxSuppressionJob job{params, views...};
    cpu::run_job(backend, "non_max_suppression", 8 * static_cast<double>(job.scores.shape().size()), job);
  }
};

}  // namespace lathe::detail
