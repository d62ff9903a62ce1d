#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/depth_to_space.hpp"

namespace lathe::programs::bench::operators {

struct depth_to_space : Operator {
  depth_to_space() : Operator({.names = {"to_space", "to_depth"}, .optional = {"stride"}, .kinds = {"dcr", "crd"}}) {}

  Shape<NHWC> output(const Workload& layer) const override {
    const auto [n, h, w, c] = layer.input;
    const std::int64_t block = layer.stride;
    if (layer.op == "to_space") {
      require(c % (block * block) == 0, "the square of stride must divide c, got {} and {}", block, c);
      return {n, h * block, w * block, c / (block * block)};
    }
    require(h % block == 0 && w % block == 0, "stride must divide h and w, got {} and {}x{}", block, h, w);
    return {n, h / block, w / block, c * block * block};
  }

  static void call(const Problem& problem, auto& stage) {
    const DepthToSpaceParams params{problem.layer.stride, static_cast<BlockOrder>(problem.layer.kind)};
    const SpaceToDepthParams back{params.block, params.order};
    if (problem.layer.op == "to_space") {
      stage.run([](auto&... all) { lathe::depth_to_space(all...); }, params, stage.x, stage.y);
    } else {
      stage.run([](auto&... all) { lathe::space_to_depth(all...); }, back, stage.x, stage.y);
    }
  }
};

}  // namespace lathe::programs::bench::operators
