#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/elementwise.hpp"

namespace lathe::test {

template <class B>
void attach_elementwise(Suite& to) {
  to.elementwise = [](Elementwise kind, const ElementwiseParams& params) {
    return typed_call<B>([kind, params]<class T, class L>(B& backend, Slots s, T, L) {
      elementwise(backend, kind, params, view_of<const T, L, B>(s[0]), view_of<const T, L, B>(s[1]),
                  view_of<T, L, B>(s[2]));
    });
  };
  to.add = [](const ElementwiseParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      add(backend, params, view_of<const T, L, B>(s[0]), view_of<const T, L, B>(s[1]), view_of<T, L, B>(s[2]));
    });
  };
}

}  // namespace lathe::test
