#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/gather.hpp"

namespace lathe::programs::bench::operators {

struct gather : Operator {
  gather() : Operator({.names = {"gather"}, .required = {"out_c", "axes"}}) {}

  Shape<NHWC> output(const Workload& layer) const override { return listed_along_axis(layer, layer.input); }

  void draw(Problem& problem) const override {
    problem.draw_indices(listed_along_axis(problem.layer), problem.input.shape[only_axis(problem.layer)]);
    problem.selects = true;
  }

  static void call(const Problem& problem, auto& stage) {
    const GatherParams params{only_axis(problem.layer)};
    stage.run([](auto&... all) { lathe::gather(all...); }, params, stage.x, stage.indices, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
