#pragma once

#include "backends/norm_call.hpp"
#include "lathe/ops/group_norm.hpp"

namespace lathe::test {

template <class B>
void attach_group_norm(Suite& to) {
  to.group_norm = norm_call<GroupNorm, B>;
}

}  // namespace lathe::test
