#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/slice.hpp"

namespace lathe::programs::bench::operators {

struct slice : Operator {
  slice() : Operator({.names = {"slice"}, .optional = {"stride", "out_c"}}) {}

  static SliceParams params(const Workload& layer) {
    return {.h = {.step = layer.stride}, .w = {.step = layer.stride}, .c = {.end = layer.output_channels}};
  }
  Shape<NHWC> output(const Workload& layer) const override { return output_shape(params(layer), layer.input); }
  void draw(Problem& problem) const override { problem.selects = true; }

  static void call(const Problem& problem, auto& stage) {
    stage.run([](auto&... all) { lathe::slice(all...); }, params(problem.layer), stage.x, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
