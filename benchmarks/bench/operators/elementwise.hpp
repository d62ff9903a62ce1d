#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/elementwise.hpp"

namespace lathe::programs::bench::operators {

struct elementwise : Operator {
  elementwise() : Operator({.names = {"eltwise"}, .optional = {"axes"}}) {
    kinds = {"add", "subtract", "multiply", "divide", "minimum", "maximum", "squared_difference", "prelu"};
  }

  void draw(Problem& problem) const override {
    Shape<NHWC> shape = problem.layer.input;
    for (const Axis axis : NHWC::order) shape[axis] = problem.layer.axes.contains(axis) ? 1 : shape[axis];
    problem.draw_second(shape);
    problem.quantize_output();
  }

  static void call(const Problem& problem, auto& stage) {
    stage.run([](auto&... all) { lathe::elementwise(all...); }, static_cast<Elementwise>(problem.layer.kind),
              ElementwiseParams{}, stage.x, stage.second, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
