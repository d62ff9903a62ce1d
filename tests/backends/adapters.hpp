// From the suite's type-erased calls to typed ones. Each file of attach/ uses these to put one operator into the suite.
#pragma once

#include "backends/device.hpp"
#include "harness/layer.hpp"
#include "lathe/ops/convolution.hpp"

namespace lathe::test {

/// Calls `visit(T{}, Layout{})`.
auto with_format(Format format, const auto& visit) {
  return with_compute_type(format.type, [&](auto type) {
    return with_layout(format.order, [&](auto layout) { return visit(type, layout); });
  });
}

/// Makes a call of `run(backend, slots, T{}, Layout{})`, in the format of the first slot.
template <class B>
Call typed_call(auto run) {
  return [run](const Device& device, Slots slots) {
    with_format(slots[0].format, [&](auto type, auto layout) { run(backend_of<B>(device), slots, type, layout); });
  };
}

/// The same for an operator that takes any element type.
template <class B>
Call element_call(auto run) {
  return [run](const Device& device, Slots slots) {
    with_element_type(slots[0].format.type, [&](auto type) {
      with_layout(slots[0].format.order, [&](auto layout) { run(backend_of<B>(device), slots, type, layout); });
    });
  };
}

template <class T, class L, class B>
Call operator_call(const auto& op) {
  return [op](const Device& device, Slots s) {
    B& backend = backend_of<B>(device);
    const auto x = view_of<const T, L, B>(s.front());
    const auto y = view_of<T, L, B>(s.back());
    if constexpr (requires { (*op)(backend, x, x, y); }) {
      if (s.size() == 3) return (*op)(backend, x, view_of<const T, L, B>(s[1]), y);
    }
    return (*op)(backend, x, y);
  };
}

template <template <class, class, class> class Operator, class B, class Params>
Packed pack(const Params& params, const Layer& layer) {
  return with_format(layer.format, [&]<class T, class L>(T, L) {
    const auto op = make_operator<Operator<T, L, B>, T>(first_backend<B>(), params, layer);
    return Packed{operator_call<T, L, B>(op), op->algorithm()};
  });
}

}  // namespace lathe::test
