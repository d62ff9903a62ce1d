#pragma once

#include <algorithm>
#include <array>

#include "backends/adapters.hpp"
#include "lathe/ops/concatenate.hpp"

namespace lathe::test {

template <class B>
void attach_concatenate(Suite& to) {
  to.concatenate = [](const ConcatenateParams& params) {
    return element_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      // Up to four, and not in a vector: a repeated call must not allocate.
      const auto input = [&](std::size_t i) { return view_of<const T, L, B>(s[std::min(i, s.size() - 1)]); };
      const std::array inputs{input(0), input(1), input(2), input(3)};
      concatenate(backend, params, std::span(inputs).first(s.size() - 1), view_of<T, L, B>(s.back()));
    });
  };
}

}  // namespace lathe::test
