#pragma once

#include "backends/adapters.hpp"

namespace lathe::test {

/// Builds a normalisation on the first device. The member of `Suite` that takes its address decides the arguments.
template <template <class, class, class> class Norm, class B, class... Arguments>
Call norm_call(Format format, Arguments... arguments) {
  return with_format(format, [&]<class T, class L>(T, L) {
    return Call([norm = Norm<T, L, B>(first_backend<B>(), arguments...)](const Device& device, Slots s) {
      norm(backend_of<B>(device), view_of<const T, L, B>(s[0]), view_of<T, L, B>(s[1]));
    });
  });
}

}  // namespace lathe::test
