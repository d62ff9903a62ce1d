#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/projection.hpp"

namespace lathe::programs::bench::operators {

/// The problem's filter has the stored weights, and its bias their scales, for blocks of 32.
struct projection : FloatOperator<false> {
  projection()
      : FloatOperator(
            {.names = {"projection"}, .required = {"out_c"}, .kinds = {"q4", "q8", "q4_bytes", "q8_bytes", "f16"}}) {}

  static constexpr std::size_t halves = 4;

  static MatrixSize size(const Workload& layer) { return {layer.output_channels, layer.input.c}; }
  static Blocks blocks(const Workload& layer) { return {layer.kind % 2 == 0 ? 4 : 8, 32}; }

  Shape<NHWC> output(const Workload& layer) const override {
    require_reasonable("filter", layer.filter(layer.input.c));
    return {layer.input.n, layer.input.h, layer.input.w, layer.output_channels};
  }

  void draw(Problem& problem) const override {
    const Workload& layer = problem.layer;
    problem.draw_filter(layer.filter(layer.input.c));
    problem.bias = {};
    problem.filter = with_floats_as(layer.kind == halves ? Type::f16 : Type::f32, std::move(problem.filter));
    if (layer.kind == halves) return;
    const NarrowWeights weights = quantize_blocks(size(layer), blocks(layer), problem.filter.elements<float>());
    const auto keep = [](HostTensor& to, auto values) {
      to.bytes.assign(std::as_bytes(values).begin(), std::as_bytes(values).end());
    };
    keep(problem.filter, weights.codes());
    keep(problem.bias, weights.scales());
  }

  template <class Backend, class X, class... Rest>
  static void call(const Problem& problem, Stage<Backend, X, Rest...>& stage) {
    const Workload& layer = problem.layer;
    const NarrowFilter filter =
        layer.kind == halves ? NarrowFilter::f16(size(layer), problem.filter.elements<Half>())
                             : NarrowFilter::blocks(size(layer), blocks(layer), problem.filter.elements<std::uint8_t>(),
                                                    problem.bias.elements<float>());
    const Projection<typename X::type, NHWC, Backend> op(
        stage.backend, {.quantize_input = layer.kind / 2 == 1 ? Quantize::per_chunk : Quantize::no}, filter);
    stage.run([](auto& backend, auto& built, auto&... tensors) { built(backend, tensors...); }, op, stage.x, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
