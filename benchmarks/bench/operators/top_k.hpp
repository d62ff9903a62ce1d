#pragma once

#include "bench/operator.hpp"
#include "lathe/core/tensor.hpp"
#include "lathe/ops/top_k.hpp"

namespace lathe::programs::bench::operators {

/// `out_c` is k, along whichever axis.
struct top_k : Operator {
  top_k()
      : Operator(
            {.names = {"topk"}, .required = {"out_c", "axes"}, .kinds = {"greatest", "least"}, .statistics = true}) {}

  static TopKParams params(const Workload& layer) {
    return {layer.output_channels, only_axis(layer), static_cast<TopK>(layer.kind)};
  }
  Shape<NHWC> output(const Workload& layer) const override { return output_shape(params(layer), layer.input)[0]; }

  template <class Backend, class X, class... Rest>
  static void call(const Problem& problem, Stage<Backend, X, Rest...>& stage) {
    using Layout = typename X::layout;
    Tensor<S32, Layout, Backend> indices(stage.backend, to_layout<Layout>(problem.output.shape));
    stage.run([](auto&... all) { lathe::top_k(all...); }, params(problem.layer), stage.x, stage.y, indices.view());
  }
};

}  // namespace lathe::programs::bench::operators
