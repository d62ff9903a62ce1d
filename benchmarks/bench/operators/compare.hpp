#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/compare.hpp"

namespace lathe::programs::bench::operators {

struct compare : Operator {
  compare() : Operator({.names = {"compare"}, .optional = {"axes"}}) {
    kinds = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"};
  }
  using Gives = U8;

  void draw(Problem& problem) const override {
    problem.draw_second(broadcast_along_axes(problem.layer));
    problem.output = {Type::u8, problem.output.shape, {}, {}};
  }

  static void call(const Problem& problem, auto& stage) {
    const CompareParams params{static_cast<Compare>(problem.layer.kind)};
    stage.run([](auto&... all) { lathe::compare(all...); }, params, stage.x, stage.second, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
