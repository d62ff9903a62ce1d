#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/cumulative_sum.hpp"

namespace lathe::programs::bench::operators {

struct cumulative_sum : FloatOperator<> {
  cumulative_sum() : FloatOperator({.names = {"cumsum"}, .required = {"axes"}}) {}

  void draw(Problem& problem) const override { problem.terms = problem.input.shape[only_axis(problem.layer)]; }

  static void call(const Problem& problem, auto& stage) {
    const CumulativeSumParams params{only_axis(problem.layer)};
    stage.run([](auto&... all) { lathe::cumulative_sum(all...); }, params, stage.x, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
