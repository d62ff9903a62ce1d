#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/fully_connected.hpp"

namespace lathe::test {

template <class B>
void attach_fully_connected(Suite& to) {
  to.fully_connected = pack<FullyConnected, B, FullyConnectedParams>;
}

}  // namespace lathe::test
