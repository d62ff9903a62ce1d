#pragma once

#include "backends/norm_call.hpp"
#include "lathe/ops/batch_norm.hpp"

namespace lathe::test {

template <class B>
void attach_batch_norm(Suite& to) {
  to.batch_norm = norm_call<BatchNorm, B>;
}

}  // namespace lathe::test
