#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/reduce.hpp"

namespace lathe::programs::bench::operators {

struct reduce : Operator {
  reduce()
      : Operator({.names = {"reduce_mean", "reduce_sum", "reduce_min", "reduce_max"},
                  .required = {"axes"},
                  .family = "reduce"}) {}
  static constexpr bool widens = true;

  static ReduceParams params(const Workload& layer) {
    if (layer.op == "reduce_mean") return {Reduce::mean, layer.axes};
    if (layer.op == "reduce_sum") return {Reduce::sum, layer.axes};
    return {layer.op == "reduce_min" ? Reduce::min : Reduce::max, layer.axes};
  }
  Shape<NHWC> output(const Workload& layer) const override { return output_shape(params(layer), layer.input); }

  void draw(Problem& problem) const override {
    HostTensor& y = problem.output;
    problem.terms = problem.input.shape.size() / y.shape.size();
    if (problem.layer.op == "reduce_sum" && is_quantized(y.type)) y = {Type::s32, y.shape, {}, {}};
  }

  static void call(const Problem& problem, auto& stage) {
    stage.run([](auto&... all) { lathe::reduce(all...); }, params(problem.layer), stage.x, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
