#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/depthwise_conv2d.hpp"

namespace lathe::programs::bench::operators {

struct depthwise_conv2d : Operator {
  depthwise_conv2d()
      : Operator({.names = {"depthwise"},
                  .required = {"kh", "kw"},
                  .optional = {"out_c", "stride", "pad", "dilation"},
                  .memory_bound = true}) {}

  Shape<NHWC> output(const Workload& layer) const override {
    require(layer.output_channels % layer.input.c == 0, "out_c must be a multiple of c, got {} and {}",
            layer.output_channels, layer.input.c);
    return convolved(layer, layer.filter(1));
  }
  void draw(Problem& problem) const override { problem.draw_filter(problem.layer.filter(1)); }

  static void call(const Problem& problem, auto& stage) {
    const Workload& layer = problem.layer;
    const DepthwiseConv2dParams params{layer.stride, Padding::all(layer.pad), layer.dilation,
                                       layer.output_channels / layer.input.c};
    run_convolution<DepthwiseConv2d>(problem, stage, params);
  }
};

}  // namespace lathe::programs::bench::operators
