#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/rotary.hpp"

namespace lathe::programs::bench::operators {

/// The second input has the cosines beside the sines, so it is in F32 alone.
struct rotary : FloatOperator<false> {
  rotary() : FloatOperator({.names = {"rotary"}, .kinds = {"halves", "neighbours"}}) {}

  template <class T, class Layout>
  static constexpr bool exists = std::same_as<T, F32> && std::same_as<Layout, NHWC>;

  bool takes(const Workload& /*layer*/, Type type, Order order) const override {
    return type == Type::f32 && order == Order::nhwc;
  }

  void draw(Problem& problem) const override {
    problem.draw_second({1, problem.layer.input.h, 2, problem.layer.input.c / 2});
  }

  static void call(const Problem& problem, auto& stage) {
    stage.run([](auto&... all) { lathe::rotary(all...); }, RotaryParams{static_cast<Pairing>(problem.layer.kind)},
              stage.x, stage.second.slice(Axis::w, 0, 1), stage.second.slice(Axis::w, 1, 1), stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
