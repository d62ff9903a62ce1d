#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/depth_to_space.hpp"

namespace lathe::test {

template <class B>
void attach_depth_to_space(Suite& to) {
  to.depth_to_space = [](const DepthToSpaceParams& params) {
    return element_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      depth_to_space(backend, params, view_of<const T, L, B>(s[0]), view_of<T, L, B>(s[1]));
    });
  };
  to.space_to_depth = [](const SpaceToDepthParams& params) {
    return element_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      space_to_depth(backend, params, view_of<const T, L, B>(s[0]), view_of<T, L, B>(s[1]));
    });
  };
}

}  // namespace lathe::test
