#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/tile.hpp"

namespace lathe::programs::bench::operators {

struct tile : Operator {
  tile() : Operator({.names = {"tile"}, .required = {"stride"}}) {}

  static TileParams params(const Workload& layer) { return {.h = layer.stride, .w = layer.stride}; }
  Shape<NHWC> output(const Workload& layer) const override { return output_shape(params(layer), layer.input); }

  static void call(const Problem& problem, auto& stage) {
    stage.run([](auto&... all) { lathe::tile(all...); }, params(problem.layer), stage.x, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
