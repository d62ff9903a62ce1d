#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/transposed_conv2d.hpp"

namespace lathe::test {

template <class B>
void attach_transposed_conv2d(Suite& to) {
  to.transposed_conv2d = pack<TransposedConv2d, B, TransposedConv2dParams>;
}

}  // namespace lathe::test
