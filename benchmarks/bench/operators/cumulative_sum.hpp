#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/cumulative_sum.hpp"

namespace lathe::programs::bench::operators {

struct cumulative_sum : Operator {
  cumulative_sum() : Operator({.names = {"cumsum"}, .required = {"axes"}}) {}

  bool takes(const Workload& /*layer*/, Type type, Order /*order*/) const override { return is_float(type); }
  void draw(Problem& problem) const override { problem.terms = problem.input.shape[only_axis(problem.layer)]; }

  static void call(const Problem& problem, auto& stage) {
    if constexpr (FloatType<typename decltype(stage.x)::type>) {
      const CumulativeSumParams params{only_axis(problem.layer)};
      stage.run([](auto&... all) { lathe::cumulative_sum(all...); }, params, stage.x, stage.y);
    }
  }
};

}  // namespace lathe::programs::bench::operators
