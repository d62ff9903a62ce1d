#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/matmul.hpp"

namespace lathe::programs::bench::operators {

/// n x h products of w x c by c x out_c, before any transposition.
struct matmul : Operator {
  matmul()
      : Operator({.names = {"matmul"},
                  .required = {"out_c"},
                  .kinds = {"plain", "transpose_a", "transpose_b", "transpose_both"}}) {}

  static MatmulParams params(const Workload& layer) { return {layer.kind % 2 == 1, layer.kind / 2 == 1}; }

  Shape<NHWC> output(const Workload& layer) const override {
    const auto [n, h, w, c] = layer.input;
    require_reasonable("second input", {n, h, c, layer.output_channels});
    return {n, h, w, layer.output_channels};
  }

  void draw(Problem& problem) const override {
    // Matrices are the two innermost axes of either layout.
    const auto matrices = [&](Shape<NHWC> sizes, bool transposed) {
      if (transposed) std::swap(sizes.w, sizes.c);
      return problem.order == Order::nhwc ? sizes : Shape<NHWC>{sizes.n, sizes.w, sizes.c, sizes.h};
    };
    const Workload& layer = problem.layer;
    const auto [n, h, w, c] = layer.input;
    problem.input.shape = matrices(layer.input, params(layer).transpose_a);
    problem.draw_second(matrices({n, h, c, layer.output_channels}, params(layer).transpose_b));
    problem.output.shape = matrices(problem.output.shape, false);
    problem.sum_products(c);
  }

  static void call(const Problem& problem, auto& stage) {
    stage.run([](auto&... all) { lathe::matmul(all...); }, params(problem.layer), stage.x, stage.second, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
