#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/instance_norm.hpp"

namespace lathe::programs::bench::operators {

struct instance_norm : Operator {
  instance_norm() : Operator({.names = {"instnorm"}, .statistics = true}) {}

  void draw(Problem& problem) const override { problem.draw_factors(problem.layer.input.c); }

  static void call(const Problem& problem, auto& stage) {
    run_norm<InstanceNorm>(problem, stage, InstanceNormParams{});
  }
};

}  // namespace lathe::programs::bench::operators
