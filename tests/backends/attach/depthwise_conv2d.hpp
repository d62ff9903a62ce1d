#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/depthwise_conv2d.hpp"

namespace lathe::test {

template <class B>
void attach_depthwise_conv2d(Suite& to) {
  to.depthwise_conv2d = pack<DepthwiseConv2d, B, DepthwiseConv2dParams>;
}

}  // namespace lathe::test
