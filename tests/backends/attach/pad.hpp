#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/pad.hpp"

namespace lathe::test {

template <class B>
void attach_pad(Suite& to) {
  to.pad = [](const PadParams& params) {
    return element_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      pad(backend, params, view_of<const T, L, B>(s[0]), view_of<T, L, B>(s[1]));
    });
  };
}

}  // namespace lathe::test
