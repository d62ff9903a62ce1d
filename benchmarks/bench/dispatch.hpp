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
      if (problem.output.type == Type::u8) return visit(type, layout, U8{});
      return visit(type, layout, type);
    });
  });
}

template <class Op, class T, class Out>
constexpr bool may_give() {
  if constexpr (requires { typename Op::Gives; }) return std::same_as<Out, typename Op::Gives>;
  return std::same_as<Out, T> || (std::same_as<Out, S32> && QuantizedType<T> && requires { Op::widens; });
}

template <class Backend, class X, class Y, class Run>
void call_operator(const Problem& problem, Stage<Backend, X, Y, Run> stage) {
  const auto call_if_named = [&]<class Op>(const Op* named) {
    if constexpr (may_give<Op, typename X::type, typename Y::type>() &&
                  Op::template exists<typename X::type, typename X::layout>) {
      if (named != nullptr) Op::call(problem, stage);
    }
  };
  [&]<class... Ops>(std::type_identity<std::tuple<Ops...>>) {
    (call_if_named(dynamic_cast<const Ops*>(problem.layer.operation)), ...);
  }(std::type_identity<Operators>{});
}

}  // namespace lathe::programs::bench
