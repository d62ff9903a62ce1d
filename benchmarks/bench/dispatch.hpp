// From a problem's run-time values to the types and the code of its operator.
#pragma once

#include <concepts>
#include <type_traits>

#include "operators.inc"

namespace lathe::programs::bench {

/// Calls `visit` with the tags of the input's type, the layout and the output's type.
auto with_formats(const Problem& problem, const auto& visit) {
  return with_type(problem.type, [&]<class T>(T type) {
    return with_layout(problem.order, [&](auto layout) {
      if (problem.output.type == Type::s32) return visit(type, layout, S32{});
      return visit(type, layout, type);
    });
  });
}

template <class Backend, class X, class Y, class Run>
void call_operator(const Problem& problem, Stage<Backend, X, Y, Run> stage) {
  const auto call_if_named = [&]<class Op>(const Op* named) {
    constexpr bool widened = QuantizedType<typename X::type> && requires { Op::widens; };
    if constexpr (std::same_as<typename Y::type, S32> ? widened || requires { Op::gives_indices; }
                                                      : !requires { Op::gives_indices; }) {
      if (named != nullptr) Op::call(problem, stage);
    }
  };
  [&]<class... Ops>(std::type_identity<std::tuple<Ops...>>) {
    (call_if_named(dynamic_cast<const Ops*>(problem.layer.operation)), ...);
  }(std::type_identity<Operators>{});
}

}  // namespace lathe::programs::bench
