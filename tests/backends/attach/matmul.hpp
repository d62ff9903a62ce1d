#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/matmul.hpp"

namespace lathe::test {

template <class B>
void attach_matmul(Suite& to) {
  to.matmul = [](const MatmulParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      matmul(backend, params, view_of<const T, L, B>(s[0]), view_of<const T, L, B>(s[1]), view_of<T, L, B>(s[2]));
    });
  };
}

}  // namespace lathe::test
