#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/l2_norm.hpp"

namespace lathe::test {

template <class B>
void attach_l2_norm(Suite& to) {
  to.l2_norm = [](const L2NormParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      l2_norm(backend, params, view_of<const T, L, B>(s[0]), view_of<T, L, B>(s[1]));
    });
  };
}

}  // namespace lathe::test
