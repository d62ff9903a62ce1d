#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/softmax.hpp"

namespace lathe::programs::bench::operators {

struct softmax : Operator {
  softmax() : Operator({.names = {"softmax"}, .required = {"axes"}, .kinds = {"plain", "log"}, .statistics = true}) {}

  Shape<NHWC> output(const Workload& layer) const override {
    return output_shape(SoftmaxParams{only_axis(layer)}, layer.input);
  }

  void draw(Problem& problem) const override {
    problem.layer.kind == 0 ? problem.quantize_output(0x1p-8F, 0) : problem.quantize_output(0x1p-4F, 255);
  }

  static void call(const Problem& problem, auto& stage) {
    const Axis axis = only_axis(problem.layer);
    if (problem.layer.kind == 0) {
      stage.run([](auto&... all) { lathe::softmax(all...); }, SoftmaxParams{axis}, stage.x, stage.y);
    } else {
      stage.run([](auto&... all) { lathe::log_softmax(all...); }, LogSoftmaxParams{axis}, stage.x, stage.y);
    }
  }
};

}  // namespace lathe::programs::bench::operators
