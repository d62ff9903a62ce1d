#pragma once

#include "bench/operator.hpp"
#include "lathe/core/tensor.hpp"
#include "lathe/ops/non_max_suppression.hpp"

namespace lathe::programs::bench::operators {

/// The input holds the scores of `w` classes for `c` boxes.
struct non_max_suppression : Operator {
  non_max_suppression() : Operator({.names = {"nms"}, .required = {"out_c"}}) {}
  using Gives = S32;

  bool takes(const Workload& /*layer*/, Type type, Order order) const override {
    return type == Type::f32 && order == Order::nhwc;
  }
  static NonMaxSuppressionParams params(const Workload& layer) {
    return {.max_per_class = layer.output_channels, .score_threshold = 0, .format = BoxFormat::center};
  }
  Shape<NHWC> output(const Workload& layer) const override {
    return output_shape(params(layer), Shape<NHWC>{layer.input.n, 1, layer.input.c, 4}, layer.input)[0];
  }

  void draw(Problem& problem) const override {
    problem.draw_boxes(problem.input.shape.c);
    problem.output.type = Type::s32;
  }

  template <class Backend, class X, class... Rest>
  static void call(const Problem& problem, Stage<Backend, X, Rest...>& stage) {
    if constexpr (detail::DescribedFloats<X>) {
      Tensor<S32, NHWC, Backend> count(stage.backend, {});
      stage.run([](auto&... all) { lathe::non_max_suppression(all...); }, params(problem.layer), stage.second, stage.x,
                stage.y, count.view());
    }
  }
};

}  // namespace lathe::programs::bench::operators
