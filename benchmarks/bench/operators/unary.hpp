#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/unary.hpp"

namespace lathe::programs::bench::operators {

struct unary : Operator {
  unary() : Operator({.names = {"unary"}}) {
    kinds = {"floor", "ceil", "round", "sign", "log", "rsqrt", "sin", "cos", "erf"};
  }

  static Unary kind_of(const Workload& layer) { return static_cast<Unary>(layer.kind); }

  void draw(Problem& problem) const override {
    if (kind_of(problem.layer) == Unary::log || kind_of(problem.layer) == Unary::rsqrt) problem.make_input_positive();
    problem.quantize_output();
  }

  static void call(const Problem& problem, auto& stage) {
    stage.run([](auto&... all) { lathe::unary(all...); }, UnaryParams{kind_of(problem.layer)}, stage.x, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
