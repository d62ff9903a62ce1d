#pragma once

#include "lathe/cpu/kernels/base/job.hpp"
#include "lathe/ops/decode_boxes.hpp"

namespace lathe::detail {

template <>
struct DecodeBoxesImpl<F32, NHWC, Cpu> {
  static void run(Cpu& backend, const DecodeBoxesParams& params, const auto&... views) {
    const DecodeBoxesJob job{params, views...};
    cpu::run_job(backend, "decode_boxes", 100 * static_cast<double>(job.tasks()), job);
  }
};

}  // namespace lathe::detail
