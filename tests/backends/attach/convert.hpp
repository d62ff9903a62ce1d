#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/col2im.hpp"
#include "lathe/ops/convert.hpp"
#include "lathe/ops/depthwise_weights_reshape.hpp"

namespace lathe::test {

template <class T, class L, class B>
void convert_from(B& backend, const ConvertParams& params, Slots s) {
  with_layout(s[1].format.order, [&]<class M>(M) {
    const auto to = [&]<class U>(U) { convert(backend, params, view_of<const T, L, B>(s[0]), view_of<U, M, B>(s[1])); };
    if constexpr (ComputeType<T>) {
      with_compute_type(s[1].format.type, to);
    } else {
      to(T{});
    }
  });
}

/// With the two operators that are built on it.
template <class B>
void attach_convert(Suite& to) {
  to.convert = [](const ConvertParams& params) -> Call {
    return [params](const Device& device, Slots s) {
      with_element_type(s[0].format.type, [&]<class T>(T) {
        with_layout(s[0].format.order, [&]<class L>(L) { convert_from<T, L>(backend_of<B>(device), params, s); });
      });
    };
  };
  to.col2im = [](const Device& device, Slots s) {
    with_format(s[1].format, [&]<class T, class L>(T, L) {
      col2im(backend_of<B>(device), {}, view_of<const T, NHWC, B>(s[0]), view_of<T, L, B>(s[1]));
    });
  };
  to.depthwise_weights_reshape = typed_call<B>([]<class T, class L>(B& backend, Slots s, T, L) {
    const auto filter = view_of<const T, L, B>(s.front());
    const auto rows = view_of<T, NHWC, B>(s.back());
    if constexpr (FloatType<T>) {
      if (s.size() == 3) return depthwise_weights_reshape(backend, {}, filter, view_of<const T, L, B>(s[1]), rows);
    }
    return depthwise_weights_reshape(backend, {}, filter, rows);
  });
}

}  // namespace lathe::test
