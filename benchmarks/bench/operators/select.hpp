#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/select.hpp"

namespace lathe::programs::bench::operators {

struct select : Operator {
  select() : Operator({.names = {"select"}, .optional = {"axes"}}) {}

  void draw(Problem& problem) const override {
    problem.draw_mask(broadcast_along_axes(problem.layer));
    problem.draw_second(problem.layer.input);
  }

  static void call(const Problem& /*problem*/, auto& stage) {
    stage.run([](auto&... all) { lathe::select(all...); }, SelectParams{}, stage.mask, stage.x, stage.second, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
