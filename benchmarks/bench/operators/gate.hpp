#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/gate.hpp"

namespace lathe::programs::bench::operators {

struct gate : FloatOperator<> {
  gate() : FloatOperator({.names = {"gate"}, .kinds = {"swish", "gelu"}}) {}

  void draw(Problem& problem) const override { problem.draw_second(problem.layer.input); }

  static void call(const Problem& problem, auto& stage) {
    const GateParams params{problem.layer.kind == 0 ? Activation::swish() : Activation::gelu()};
    stage.run([](auto&... all) { lathe::gate(all...); }, params, stage.x, stage.second, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
