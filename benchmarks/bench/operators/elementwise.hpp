#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/elementwise.hpp"

namespace lathe::programs::bench::operators {

struct elementwise : Operator {
  elementwise() : Operator({.names = {"eltwise"}, .optional = {"axes"}}) {
    kinds = {"add",   "subtract", "multiply",     "divide",      "minimum", "maximum", "squared_difference",
             "prelu", "power",    "floor_divide", "floor_modulo"};
  }

  static Elementwise kind_of(const Workload& layer) { return static_cast<Elementwise>(layer.kind); }
  bool takes(const Workload& layer, Type type, Order /*order*/) const override {
    return kind_of(layer) < Elementwise::power || is_float(type);
  }

  void draw(Problem& problem) const override {
    if (kind_of(problem.layer) == Elementwise::power) problem.make_input_positive();
    problem.draw_second(broadcast_along_axes(problem.layer));
    problem.quantize_output();
  }

  static void call(const Problem& problem, auto& stage) {
    stage.run([](auto&... all) { lathe::elementwise(all...); }, kind_of(problem.layer), ElementwiseParams{}, stage.x,
              stage.second, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
