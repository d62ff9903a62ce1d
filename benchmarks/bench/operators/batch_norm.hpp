#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/batch_norm.hpp"

namespace lathe::programs::bench::operators {

struct batch_norm : Operator {
  batch_norm() : Operator({.names = {"batchnorm"}}) {}

  void draw(Problem& problem) const override { problem.draw_factors(problem.layer.input.c); }

  static void call(const Problem& problem, auto& stage) {
    const auto beta = problem.bias.elements<float>();
    const std::vector<float> variance(beta.size(), 0.5F);
    const BatchNormWeights weights{problem.filter.elements<float>(), beta, beta, variance};
    run_class<BatchNorm>(problem, stage, BatchNormParams{}, weights);
  }
};

}  // namespace lathe::programs::bench::operators
