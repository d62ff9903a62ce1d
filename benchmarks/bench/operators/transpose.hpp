#pragma once

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "bench/operator.hpp"
#include "lathe/ops/transpose.hpp"

namespace lathe::programs::bench::operators {

struct transpose : Operator {
  transpose() : Operator({.names = {"transpose"}, .required = {"axes"}}) {}

  /// It trades the two `axes`.
  static TransposeParams params(const Workload& layer) {
    std::vector<Axis> both;
    std::ranges::copy_if(NHWC::order, std::back_inserter(both), [&](Axis axis) { return layer.axes.contains(axis); });
    require(both.size() == 2, "transpose takes two axes");
    TransposeParams result;
    std::swap(result[both[0]], result[both[1]]);
    return result;
  }
  Shape<NHWC> output(const Workload& layer) const override { return output_shape(params(layer), layer.input); }

  static void call(const Problem& problem, auto& stage) {
    stage.run([](auto&... all) { lathe::transpose(all...); }, params(problem.layer), stage.x, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
