#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/transposed_conv2d.hpp"

namespace lathe::programs::bench::operators {

struct transposed_conv2d : Operator {
  transposed_conv2d()
      : Operator({.names = {"deconv"},
                  .required = {"out_c", "kh", "kw"},
                  .optional = {"stride", "pad", "dilation", "groups"}}) {}

  Shape<NHWC> output(const Workload& layer) const override {
    require_reasonable("filter", layer.grouped_filter());
    const auto spread = [&](std::int64_t cells, std::int64_t taps) {
      const std::int64_t uncut = (cells - 1) * layer.stride + (taps - 1) * layer.dilation + 1;
      require(uncut > 2 * layer.pad, "pad cuts {} cells from an output of {}", 2 * layer.pad, uncut);
      return uncut - 2 * layer.pad;
    };
    const auto [n, h, w, c] = layer.input;
    return {n, spread(h, layer.window.h), spread(w, layer.window.w), layer.output_channels};
  }

  void draw(Problem& problem) const override {
    const auto [n, h, w, c] = problem.layer.input;
    problem.draw_filter(problem.layer.grouped_filter());
    problem.multiply_adds = static_cast<double>(n * h * w) * static_cast<double>(problem.filter.shape.size());
  }

  static void call(const Problem& problem, auto& stage) {
    const TransposedConv2dParams params{problem.layer.stride, Padding::all(problem.layer.pad), problem.layer.dilation,
                                        problem.layer.groups};
    run_convolution<TransposedConv2d>(problem, stage, params);
  }
};

}  // namespace lathe::programs::bench::operators
