#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/group_norm.hpp"

namespace lathe::programs::bench::operators {

struct group_norm : Operator {
  group_norm() : Operator({.names = {"groupnorm"}, .required = {"groups"}, .statistics = true}) {}

  void draw(Problem& problem) const override { problem.draw_factors(problem.layer.input.c); }

  static void call(const Problem& problem, auto& stage) {
    run_norm<GroupNorm>(problem, stage, GroupNormParams{problem.layer.groups});
  }
};

}  // namespace lathe::programs::bench::operators
