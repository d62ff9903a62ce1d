#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/scatter.hpp"

namespace lathe::programs::bench::operators {

struct scatter : Operator {
  scatter() : Operator({.names = {"scatter"}, .required = {"out_c", "axes"}}) {}

  Shape<NHWC> output(const Workload& layer) const override {
    require_reasonable("second input", listed_along_axis(layer, layer.input));
    return layer.input;
  }

  void draw(Problem& problem) const override {
    problem.draw_indices(listed_along_axis(problem.layer), problem.input.shape[only_axis(problem.layer)]);
    problem.draw_second(listed_along_axis(problem.layer, problem.layer.input));
  }

  static void call(const Problem& problem, auto& stage) {
    const ScatterParams params{only_axis(problem.layer)};
    stage.run([](auto&... all) { lathe::scatter(all...); }, params, stage.x, stage.indices, stage.second, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
