#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/activate.hpp"

namespace lathe::test {

template <class B>
void attach_activate(Suite& to) {
  to.activate = [](const ActivateParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      activate(backend, params, view_of<const T, L, B>(s[0]), view_of<T, L, B>(s[1]));
    });
  };
}

}  // namespace lathe::test
