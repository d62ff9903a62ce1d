#pragma once

#include "backends/norm_call.hpp"
#include "lathe/ops/layer_norm.hpp"

namespace lathe::test {

template <class B>
void attach_layer_norm(Suite& to) {
  to.layer_norm = norm_call<LayerNorm, B>;
}

}  // namespace lathe::test
