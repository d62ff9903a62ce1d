#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/layer_norm.hpp"

namespace lathe::programs::bench::operators {

struct layer_norm : Operator {
  layer_norm() : Operator({.names = {"layernorm"}, .required = {"axes"}, .statistics = true}) {}

  void draw(Problem& problem) const override {
    problem.draw_factors(problem.layer.axes == Axes(Axis::c) ? problem.layer.input.c : 1);
  }

  static void call(const Problem& problem, auto& stage) {
    run_norm<LayerNorm>(problem, stage, LayerNormParams{problem.layer.axes});
  }
};

}  // namespace lathe::programs::bench::operators
