#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/rms_norm.hpp"

namespace lathe::programs::bench::operators {

struct rms_norm : FloatOperator<> {
  rms_norm() : FloatOperator({.names = {"rmsnorm"}, .statistics = true}) {}

  void draw(Problem& problem) const override { problem.draw_factors(problem.layer.input.c); }

  static void call(const Problem& problem, auto& stage) { run_norm<RmsNorm>(problem, stage, RmsNormParams{}); }
};

}  // namespace lathe::programs::bench::operators
