#pragma once

#include "bench/operator.hpp"
#include "lathe/ops/channel_shuffle.hpp"

namespace lathe::programs::bench::operators {

struct channel_shuffle : Operator {
  channel_shuffle() : Operator({.names = {"shuffle"}, .required = {"groups"}}) {}

  static void call(const Problem& problem, auto& stage) {
    const ChannelShuffleParams params{problem.layer.groups};
    stage.run([](auto&... all) { lathe::channel_shuffle(all...); }, params, stage.x, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators
