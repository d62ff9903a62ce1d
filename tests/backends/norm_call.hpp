#pragma once

#include <memory>

#include "backends/adapters.hpp"
#include "core/callers_mode.hpp"

namespace lathe::test {

/// Builds a normalisation on the first device. The member of `Suite` that takes its address decides the arguments.
template <template <class, class, class> class Norm, class B, class... Arguments>
Call norm_call(Format format, Arguments... arguments) {
  return with_format(format, [&]<class T, class L>(T, L) {
    const CallersMode mode(FE_DOWNWARD);
    const auto norm = std::make_shared<const Norm<T, L, B>>(first_backend<B>(), arguments...);
    return Call([norm](const Device& device, Slots s) {
      (*norm)(backend_of<B>(device), view_of<const T, L, B>(s[0]), view_of<T, L, B>(s[1]));
    });
  });
}

}  // namespace lathe::test
