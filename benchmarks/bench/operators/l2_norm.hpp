#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/l2_norm.hpp"

namespace lathe::programs::bench::operators {

struct l2_norm : Operator {
  l2_norm() : Operator({.names = {"l2norm"}, .required = {"axes"}, .statistics = true}) {}

  void draw(Problem& problem) const override { problem.quantize_output(0x1p-9F); }

  static void call(const Problem& problem, auto& stage) {
    stage.run([](auto&... all) { lathe::l2_norm(all...); }, L2NormParams{problem.layer.axes}, stage.x, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
