#pragma once

#include <string_view>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"
#include "lathe/ops/activation.hpp"

namespace lathe {

struct GateParams {
  /// Swish makes SwiGLU, GELU GeGLU, and the logistic function the plain GLU.
  Activation activation = Activation::swish();
};

namespace detail {

LATHE_COMPACT inline Validation validate_gate(const GateParams& params, const Operand& a, const Operand& b,
                                              const Operand& y) {
  Check check("gate");
  check_activation(check, params.activation);
  check.input("a", a);
  check.input("b", b);
  check.shape("b", b, a.shape);
  check.output("output", y, a.shape);
  check.same_or_disjoint("output", y, "a", a);
  check.same_or_disjoint("output", y, "b", b);
  return check.result();
}

///     static void run(Backend&, const Activation&, const ViewOn<const T, ...>& a, const ViewOn<const T, ...>& b,
///                     const ViewOn<T, ...>& y);
template <class T, class Layout, class Backend>
struct GateImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_gate(Backend& backend, const GateParams& params, const ViewOn<const T, Layout, Backend>& a,
              const ViewOn<const T, Layout, Backend>& b, const ViewOn<T, Layout, Backend>& y) {
  const auto scope = FloatScope::of<T>();
  require(validate_gate(params, describe(a), describe(b), describe(y)));
  if (!y.empty()) GateImpl<T, Layout, Backend>::run(backend, params.activation, a, b, y);
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const GateParams& /*params*/, const Shape<Layout>& a, const Shape<Layout>& /*b*/) {
  return a;
}

template <detail::FloatDescribed A, detail::DescribedLike<A> B, detail::DescribedLike<A> Y>
Validation validate(const GateParams& params, const A& a, const B& b, const Y& y) {
  return detail::validate_gate(params, detail::describe(a), detail::describe(b), detail::describe(y));
}

/// y = activation(a) b, all of one shape. `y` may be either input.
template <BackendType Backend, detail::InputOn<Backend> A, detail::InputLike<A, Backend> B,
          detail::OutputLike<A, Backend> Y>
  requires detail::FloatDescribed<A>
void gate(Backend& backend, const GateParams& params, const A& a, const B& b, Y&& y) {
  detail::run_gate<detail::TypeOf<A>, detail::LayoutOf<A>>(backend, params, a.const_view(), b.const_view(),
                                                           std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(gate, GateParams);

template <>
struct detail::OperatorFor<GateParams> : ComputesInPlace {
  static constexpr std::string_view name = "gate";
  static void call(auto&... arguments) { lathe::gate(arguments...); }
};

}  // namespace lathe

// Instances: F32, F16.
#define LATHE_INSTANCE_gate(T, L, B)                                                            \
  void lathe::detail::run_gate<T, L, B>(B&, const lathe::GateParams&, LATHE_DETAIL_IN(T, L, B), \
                                        LATHE_DETAIL_IN(T, L, B), LATHE_DETAIL_OUT(T, L, B))
