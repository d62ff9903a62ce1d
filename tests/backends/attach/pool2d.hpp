#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/pool2d.hpp"

namespace lathe::test {

template <class B>
void attach_pool2d(Suite& to) {
  to.pool2d = [](const Pool2dParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      if (s.size() == 2) {
        pool2d(backend, params, view_of<const T, L, B>(s[0]), view_of<T, L, B>(s[1]));
      } else {
        pool2d(backend, params, view_of<const T, L, B>(s[0]), view_of<T, L, B>(s[1]), view_of<S32, L, B>(s[2]));
      }
    });
  };
}

}  // namespace lathe::test
