#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/softmax.hpp"

namespace lathe::test {

template <class B>
void attach_softmax(Suite& to) {
  to.softmax = [](const SoftmaxParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      softmax(backend, params, view_of<const T, L, B>(s[0]), view_of<T, L, B>(s[1]));
    });
  };
  to.log_softmax = [](const LogSoftmaxParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      log_softmax(backend, params, view_of<const T, L, B>(s[0]), view_of<T, L, B>(s[1]));
    });
  };
}

}  // namespace lathe::test
