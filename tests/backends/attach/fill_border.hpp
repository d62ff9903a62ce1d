#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/fill_border.hpp"

namespace lathe::test {

template <class B>
void attach_fill_border(Suite& to) {
  to.fill_border = [](const FillBorderParams& params) {
    return element_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      fill_border(backend, params, view_of<T, L, B>(s[0]));
    });
  };
}

}  // namespace lathe::test
