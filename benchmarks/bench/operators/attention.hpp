#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/attention.hpp"

namespace lathe::programs::bench::operators {

/// `h` queries in `w` heads meet `kh` keys in `kw` heads. The second input has the keys' heads, and then the values'.
struct attention : FloatOperator<false> {
  attention() : FloatOperator({.names = {"attention"}, .required = {"kh", "kw"}, .kinds = {"plain", "causal"}}) {}

  static AttentionParams params(const Workload& layer) { return {.causal = layer.kind == 1}; }
  static Shape<NHWC> keys(const Workload& layer) {
    return {layer.input.n, layer.window.h, layer.window.w, layer.input.c};
  }

  Shape<NHWC> output(const Workload& layer) const override {
    require_reasonable("cache", keys(layer));
    return output_shape(params(layer), layer.input, keys(layer), keys(layer));
  }

  void draw(Problem& problem) const override {
    const auto [n, tokens, heads, channels] = keys(problem.layer);
    problem.draw_second({n, tokens, 2 * heads, channels});
    const std::int64_t hidden = params(problem.layer).causal ? (std::min(problem.layer.input.h, tokens) - 1) / 2 : 0;
    problem.sum_products(2 * (tokens - hidden));
    problem.terms = tokens * channels;
  }

  static void call(const Problem& problem, auto& stage) {
    const std::int64_t heads = problem.layer.window.w;
    stage.run([](auto&... all) { lathe::attention(all...); }, params(problem.layer), stage.x,
              stage.second.slice(Axis::w, 0, heads), stage.second.slice(Axis::w, heads, heads), stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
