#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/cast.hpp"

namespace lathe::programs::bench::operators {

struct cast : Operator {
  cast() : Operator({.names = {"cast"}}) {}
  using Gives = S32;

  bool takes(const Workload& /*layer*/, Type type, Order /*order*/) const override { return is_float(type); }
  void draw(Problem& problem) const override { problem.output.type = Type::s32; }

  static void call(const Problem& /*problem*/, auto& stage) {
    if constexpr (FloatType<typename decltype(stage.x)::type>) {
      stage.run([](auto&... all) { lathe::cast(all...); }, CastParams{}, stage.x, stage.y);
    }
  }
};

}  // namespace lathe::programs::bench::operators
