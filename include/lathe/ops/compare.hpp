#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"
#include "lathe/ops/broadcast.hpp"

namespace lathe {

/// kernels_cl/elementwise/compare.cl lists them in the same order.
enum class Compare : std::uint8_t { equal, not_equal, less, less_equal, greater, greater_equal };

struct CompareParams {
  Compare kind = Compare::equal;
};

namespace detail {

LATHE_COMPACT inline Validation validate_compare(const CompareParams& params, const Operand& a, const Operand& b,
                                                 const Operand& mask) {
  Check check("compare");
  check.enumerator("kind", params.kind, Compare::greater_equal);
  check.input("a", a);
  check.input("b", b);
  check.output("mask", mask, broadcast_shape(check, a.shape, b.shape));
  check.same_or_disjoint("mask", mask, "a", a);
  check.same_or_disjoint("mask", mask, "b", b);
  return check.result();
}

///     static void run(Backend&, Compare, const ViewOn<const T, ...>& a, const ViewOn<const T, ...>& b,
///                     const ViewOn<U8, ...>& mask);
template <class T, class Layout, class Backend>
struct CompareImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_compare(Backend& backend, const CompareParams& params, const ViewOn<const T, Layout, Backend>& a,
                 const ViewOn<const T, Layout, Backend>& b, const ViewOn<U8, Layout, Backend>& mask) {
  const auto scope = FloatScope::of<T>();
  require(validate_compare(params, describe(a), describe(b), describe(mask)));
  if (!mask.empty()) CompareImpl<T, Layout, Backend>::run(backend, params.kind, a, b, mask);
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const CompareParams& /*params*/, const Shape<Layout>& a, const Shape<Layout>& b) {
  return detail::checked_broadcast("compare", a, b);
}

template <detail::Described A, detail::DescribedLike<A> B, detail::DescribedAs<U8, detail::LayoutOf<A>> Mask>
Validation validate(const CompareParams& params, const A& a, const B& b, const Mask& mask) {
  return detail::validate_compare(params, detail::describe(a), detail::describe(b), detail::describe(mask));
}

/// mask = a kind b ? 1 : 0. 8-bit values are compared as the F32 ones that `convert` gives.
template <BackendType Backend, detail::InputOn<Backend> A, detail::InputLike<A, Backend> B,
          detail::OutputOf<U8, detail::LayoutOf<A>, Backend> Mask>
void compare(Backend& backend, const CompareParams& params, const A& a, const B& b, Mask&& mask) {
  detail::run_compare<detail::TypeOf<A>, detail::LayoutOf<A>>(backend, params, a.const_view(), b.const_view(),
                                                              std::forward<Mask>(mask).view());
}

LATHE_DETAIL_EXPLAIN(compare, CompareParams);

template <>
struct detail::OperatorFor<CompareParams> : Computes {
  static constexpr std::string_view name = "compare";
  template <class T>
  using Result = U8;
  static void call(auto&... arguments) { compare(arguments...); }
};

}  // namespace lathe

// Instances: every element type.
#define LATHE_INSTANCE_compare(T, L, B)                                                               \
  void lathe::detail::run_compare<T, L, B>(B&, const lathe::CompareParams&, LATHE_DETAIL_IN(T, L, B), \
                                           LATHE_DETAIL_IN(T, L, B), LATHE_DETAIL_OUT(lathe::U8, L, B))
