#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/channel_shuffle.hpp"

namespace lathe::test {

template <class B>
void attach_channel_shuffle(Suite& to) {
  to.channel_shuffle = [](const ChannelShuffleParams& params) {
    return element_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      channel_shuffle(backend, params, view_of<const T, L, B>(s[0]), view_of<T, L, B>(s[1]));
    });
  };
}

}  // namespace lathe::test
