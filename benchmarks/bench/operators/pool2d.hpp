#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/pool2d.hpp"

namespace lathe::programs::bench::operators {

struct pool2d : Operator {
  pool2d()
      : Operator(
            {.names = {"maxpool", "avgpool"}, .required = {"kh", "kw"}, .optional = {"stride", "pad", "dilation"}}) {}

  static Pool2dParams params(const Workload& layer) {
    const Pool kind = layer.op == "maxpool" ? Pool::max : Pool::average;
    return {kind, layer.window, layer.stride, Padding::all(layer.pad), layer.dilation};
  }
  Shape<NHWC> output(const Workload& layer) const override { return output_shape(params(layer), layer.input); }
  void draw(Problem& problem) const override { problem.terms = problem.layer.window.h * problem.layer.window.w; }

  static void call(const Problem& problem, auto& stage) {
    stage.run([](auto&... all) { lathe::pool2d(all...); }, params(problem.layer), stage.x, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
