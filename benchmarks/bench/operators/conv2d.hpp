#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/conv2d.hpp"

namespace lathe::programs::bench::operators {

struct conv2d : Operator {
  conv2d()
      : Operator({.names = {"conv"},
                  .required = {"out_c", "kh", "kw"},
                  .optional = {"stride", "pad", "dilation", "groups"}}) {}

  Shape<NHWC> output(const Workload& layer) const override { return convolved(layer, layer.grouped_filter()); }
  void draw(Problem& problem) const override { problem.draw_filter(problem.layer.grouped_filter()); }

  static Conv2dParams params(const Workload& layer, Algorithm algorithm = Algorithm::automatic) {
    return {.stride = layer.stride,
            .padding = Padding::all(layer.pad),
            .dilation = layer.dilation,
            .groups = layer.groups,
            .algorithm = algorithm,
            .expected_size = {layer.input.h, layer.input.w}};
  }
  static void call(const Problem& problem, auto& stage) {
    run_convolution<Conv2d>(problem, stage, params(problem.layer));
  }
};

}  // namespace lathe::programs::bench::operators
