#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/conv2d.hpp"

namespace lathe::test {

template <class B>
void attach_conv2d(Suite& to) {
  to.conv2d = pack<Conv2d, B, Conv2dParams>;
}

}  // namespace lathe::test
