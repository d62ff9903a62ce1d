#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/pad.hpp"

namespace lathe::programs::bench::operators {

struct pad : Operator {
  pad()
      : Operator({.names = {"pad"}, .optional = {"pad"}, .kinds = {"constant", "replicate", "reflect", "symmetric"}}) {}

  static PadParams params(const Workload& layer) {
    return {static_cast<Border>(layer.kind), {.h = layer.pad, .w = layer.pad}, {.h = layer.pad, .w = layer.pad}};
  }
  Shape<NHWC> output(const Workload& layer) const override { return output_shape(params(layer), layer.input); }

  static void call(const Problem& problem, auto& stage) {
    stage.run([](auto&... all) { lathe::pad(all...); }, params(problem.layer), stage.x, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
