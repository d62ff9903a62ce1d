#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/cast.hpp"

namespace lathe::programs::bench::operators {

struct cast : FloatOperator<> {
  cast() : FloatOperator({.names = {"cast"}}) {}
  using Gives = S32;

  void draw(Problem& problem) const override { problem.output.type = Type::s32; }

  static void call(const Problem& /*problem*/, auto& stage) {
    stage.run([](auto&... all) { lathe::cast(all...); }, CastParams{}, stage.x, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
