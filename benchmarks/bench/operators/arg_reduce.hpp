#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/arg_reduce.hpp"

namespace lathe::programs::bench::operators {

struct arg_reduce : Operator {
  arg_reduce() : Operator({.names = {"argmax", "argmin"}, .required = {"axes"}}) {}
  using Gives = S32;

  static ArgReduceParams params(const Workload& layer) {
    return {layer.op == "argmax" ? ArgReduce::max : ArgReduce::min, only_axis(layer)};
  }
  Shape<NHWC> output(const Workload& layer) const override { return output_shape(params(layer), layer.input); }

  void draw(Problem& problem) const override {
    problem.terms = problem.input.shape[only_axis(problem.layer)];
    problem.output = {Type::s32, problem.output.shape, {}, {}};
  }

  static void call(const Problem& problem, auto& stage) {
    stage.run([](auto&... all) { lathe::arg_reduce(all...); }, params(problem.layer), stage.x, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
