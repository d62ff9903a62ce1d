// The layers that the peers are timed on.
#pragma once

#include "bench/operators/instance_norm.hpp"
#include "bench/operators/pool2d.hpp"

namespace lathe::programs::peers {

inline bool is_convolution(const bench::Workload& layer) { return layer.op == "conv" || layer.op == "depthwise"; }
inline bool is_pool(const bench::Workload& layer) { return layer.op == "maxpool" || layer.op == "avgpool"; }
inline bool is_reduction(const bench::Workload& layer) { return layer.family() == "reduce"; }

/// Some peers' average pools divide by the whole window.
inline Pool2dParams counting_padding(const bench::Workload& layer) {
  Pool2dParams params = bench::operators::pool2d::params(layer);
  params.count_padding = true;
  return params;
}

}  // namespace lathe::programs::peers
