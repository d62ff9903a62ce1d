#pragma once

#include "backends/norm_call.hpp"
#include "lathe/ops/instance_norm.hpp"

namespace lathe::test {

template <class B>
void attach_instance_norm(Suite& to) {
  to.instance_norm = norm_call<InstanceNorm, B>;
}

}  // namespace lathe::test
