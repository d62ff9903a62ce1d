#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/adaptive_pool2d.hpp"

namespace lathe::programs::bench::operators {

/// `kh` and `kw` are the output's size.
struct adaptive_pool2d : Operator {
  adaptive_pool2d()
      : Operator({.names = {"adaptive_maxpool", "adaptive_avgpool"}, .required = {"kh", "kw"}, .family = "adaptive"}) {}

  static AdaptivePool2dParams params(const Workload& layer) {
    return {layer.op == "adaptive_maxpool" ? Pool::max : Pool::average, layer.window};
  }
  Shape<NHWC> output(const Workload& layer) const override { return output_shape(params(layer), layer.input); }

  void draw(Problem& problem) const override {
    const Workload& layer = problem.layer;
    problem.terms = (layer.input.h / layer.window.h + 1) * (layer.input.w / layer.window.w + 1);
  }

  static void call(const Problem& problem, auto& stage) {
    stage.run([](auto&... all) { lathe::adaptive_pool2d(all...); }, params(problem.layer), stage.x, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
