#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/resize.hpp"

namespace lathe::programs::bench::operators {

struct resize : Operator {
  resize() : Operator({.names = {"resize"}, .optional = {"stride"}, .kinds = {"nearest", "bilinear"}}) {}

  Shape<NHWC> output(const Workload& layer) const override {
    return {layer.input.n, layer.input.h * layer.stride, layer.input.w * layer.stride, layer.input.c};
  }

  static void call(const Problem& problem, auto& stage) {
    const Shape<NHWC>& size = problem.output.shape;
    const ResizeParams params{static_cast<Interpolation>(problem.layer.kind), {size.h, size.w}};
    stage.run([](auto&... all) { lathe::resize(all...); }, params, stage.x, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
