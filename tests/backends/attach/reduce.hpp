#pragma once

#include <type_traits>

#include "backends/adapters.hpp"
#include "lathe/ops/reduce.hpp"

namespace lathe::test {

template <class B>
void attach_reduce(Suite& to) {
  to.reduce = [](const ReduceParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      dispatch<T, std::conditional_t<QuantizedType<T>, S32, T>>(s[1].format.type, [&]<class U>(U) {
        reduce(backend, params, view_of<const T, L, B>(s[0]), view_of<U, L, B>(s[1]));
      });
    });
  };
}

}  // namespace lathe::test
