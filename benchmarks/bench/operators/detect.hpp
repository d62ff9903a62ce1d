#pragma once

#include "bench/operator.hpp"
#include "lathe/core/tensor.hpp"
#include "lathe/ops/detect.hpp"

namespace lathe::programs::bench::operators {

/// The input holds the scores of `w` boxes for `c` classes. The drawn boxes serve as anchors and as encodings.
struct detect : Operator {
  detect() : Operator({.names = {"detect"}, .required = {"out_c"}, .kinds = {"fast", "regular"}}) {}

  bool takes(const Workload& /*layer*/, Type type, Order order) const override {
    return type == Type::f32 && order == Order::nhwc;
  }
  Shape<NHWC> output(const Workload& layer) const override {
    require(layer.input.h == 1, "h must be 1");
    return {layer.input.n, 1, layer.output_channels, 6};
  }
  void draw(Problem& problem) const override { problem.draw_boxes(problem.input.shape.w); }

  template <class Backend, class X, class... Rest>
  static void call(const Problem& problem, Stage<Backend, X, Rest...>& stage) {
    if constexpr (detail::DescribedFloats<X>) {
      const DetectParams params{.classes = problem.input.shape.c,
                                .max_detections = problem.layer.output_channels,
                                .suppression = static_cast<Suppression>(problem.layer.kind)};
      Tensor<S32, NHWC, Backend> count(stage.backend, {.n = problem.input.shape.n});
      stage.run([](auto&... all) { lathe::detect(all...); }, params, stage.second, stage.x, stage.second, stage.y,
                count.view());
    }
  }
};

}  // namespace lathe::programs::bench::operators
