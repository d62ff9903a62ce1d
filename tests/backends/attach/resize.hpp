#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/resize.hpp"

namespace lathe::test {

template <class B>
void attach_resize(Suite& to) {
  to.resize = [](const ResizeParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      resize(backend, params, view_of<const T, L, B>(s[0]), view_of<T, L, B>(s[1]));
    });
  };
}

}  // namespace lathe::test
