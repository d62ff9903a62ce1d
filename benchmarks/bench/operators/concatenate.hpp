#pragma once

#include <array>

#include "bench/operator.hpp"
#include "lathe/ops/concatenate.hpp"

namespace lathe::programs::bench::operators {

struct concatenate : Operator {
  concatenate() : Operator({.names = {"concat"}, .required = {"out_c"}}) {}

  Shape<NHWC> output(const Workload& layer) const override {
    const auto [n, h, w, c] = layer.input;
    require(layer.output_channels > c, "out_c must be more than c, got {} and {}", layer.output_channels, c);
    return {n, h, w, layer.output_channels};
  }

  void draw(Problem& problem) const override {
    const auto [n, h, w, c] = problem.layer.input;
    problem.draw_second({n, h, w, problem.layer.output_channels - c});
  }

  static void call(const Problem& /*problem*/, auto& stage) {
    const std::array inputs{stage.x, stage.second};
    stage.run([](auto&... all) { lathe::concatenate(all...); }, ConcatenateParams{}, inputs, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
