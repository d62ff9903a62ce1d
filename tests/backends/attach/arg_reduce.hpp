#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/arg_reduce.hpp"

namespace lathe::test {

template <class B>
void attach_arg_reduce(Suite& to) {
  to.arg_reduce = [](const ArgReduceParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      arg_reduce(backend, params, view_of<const T, L, B>(s[0]), view_of<S32, L, B>(s[1]));
    });
  };
}

}  // namespace lathe::test
