#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/im2col.hpp"

namespace lathe::test {

template <class B>
void attach_im2col(Suite& to) {
  to.im2col = [](const Im2colParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      im2col(backend, params, view_of<const T, L, B>(s[0]), view_of<T, NHWC, B>(s[1]));
    });
  };
  to.depthwise_im2col = [](const DepthwiseIm2colParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      depthwise_im2col(backend, params, view_of<const T, L, B>(s[0]), view_of<T, NHWC, B>(s[1]));
    });
  };
}

}  // namespace lathe::test
