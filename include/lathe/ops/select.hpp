#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"
#include "lathe/ops/broadcast.hpp"

namespace lathe {

struct SelectParams {};

namespace detail {

LATHE_COMPACT inline Shape<NHWC> select_shape(Check& check, const Shape<NHWC>& mask, const Shape<NHWC>& a,
                                              const Shape<NHWC>& b) {
  Shape<NHWC> shape = broadcast_shape(check, a, b);
  if (!check.sizes("mask", mask)) return {};
  for (const Axis axis : NHWC::order) {
    check.that(mask[axis] == 1 || shape[axis] == 1 || mask[axis] == shape[axis], "along ", name_of(axis),
               " the mask must have the size 1, or the others' ", shape[axis], ", got ", mask[axis]);
    if (shape[axis] == 1) shape[axis] = mask[axis];
  }
  check.sizes("output", shape);
  return shape;
}

LATHE_COMPACT inline Validation validate_select(const Operand& mask, const Operand& a, const Operand& b,
                                                const Operand& y) {
  Check check("select");
  check.input("mask", mask);
  check.input("a", a);
  check.input("b", b);
  check.output("output", y, select_shape(check, mask.shape, a.shape, b.shape));
  check.quantized_as("b", b, a.quantization);
  check.quantized_as("output", y, a.quantization);
  check.same_or_disjoint("output", y, "mask", mask);
  check.same_or_disjoint("output", y, "a", a);
  check.same_or_disjoint("output", y, "b", b);
  return check.result();
}

///     static void run(Backend&, const ViewOn<const U8, ...>& mask, const ViewOn<const T, ...>& a,
///                     const ViewOn<const T, ...>& b, const ViewOn<T, ...>& y);
template <class T, class Layout, class Backend>
struct SelectImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_select(Backend& backend, const ViewOn<const U8, Layout, Backend>& mask,
                const ViewOn<const T, Layout, Backend>& a, const ViewOn<const T, Layout, Backend>& b,
                const ViewOn<T, Layout, Backend>& y) {
  require(validate_select(describe(mask), describe(a), describe(b), describe(y)));
  if (!y.empty()) SelectImpl<T, Layout, Backend>::run(backend, mask, a, b, y);
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const SelectParams& /*params*/, const Shape<Layout>& mask, const Shape<Layout>& a,
                           const Shape<Layout>& b) {
  detail::Check check("select");
  const Shape<NHWC> shape = detail::select_shape(check, to_layout<NHWC>(mask), to_layout<NHWC>(a), to_layout<NHWC>(b));
  check.enforce();
  return to_layout<Layout>(shape);
}

template <detail::Described A, detail::DescribedAs<U8, detail::LayoutOf<A>> Mask, detail::DescribedLike<A> B,
          detail::DescribedLike<A> Y>
Validation validate(const SelectParams& /*params*/, const Mask& mask, const A& a, const B& b, const Y& y) {
  return detail::validate_select(detail::describe(mask), detail::describe(a), detail::describe(b), detail::describe(y));
}

/// y = mask != 0 ? a : b. All three broadcast, and `y` may be any of them.
template <BackendType Backend, detail::InputOn<Backend> A, detail::InputOf<U8, detail::LayoutOf<A>, Backend> Mask,
          detail::InputLike<A, Backend> B, detail::OutputLike<A, Backend> Y>
void select(Backend& backend, const SelectParams& /*params*/, const Mask& mask, const A& a, const B& b, Y&& y) {
  detail::run_select<detail::TypeOf<A>, detail::LayoutOf<A>>(backend, mask.const_view(), a.const_view(), b.const_view(),
                                                             std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(select, SelectParams);

template <>
struct detail::OperatorFor<SelectParams> : KeepsValues {
  static constexpr std::string_view name = "select";
  static constexpr std::size_t lead = 1;
  static void call(auto&... arguments) { lathe::select(arguments...); }
};

}  // namespace lathe

// Instances: every element type.
#define LATHE_INSTANCE_select(T, L, B)                                                                    \
  void lathe::detail::run_select<T, L, B>(B&, LATHE_DETAIL_IN(lathe::U8, L, B), LATHE_DETAIL_IN(T, L, B), \
                                          LATHE_DETAIL_IN(T, L, B), LATHE_DETAIL_OUT(T, L, B))
