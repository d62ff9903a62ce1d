// Operators on two tensors, element by element. An axis of size 1 broadcasts.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/rescale.hpp"
#include "lathe/ops/activation.hpp"

namespace lathe {

struct ElementwiseParams {
  Activation activation{};
};

namespace detail {

inline Shape<NHWC> broadcast_shape(Check& check, const Shape<NHWC>& a, const Shape<NHWC>& b) {
  Shape<NHWC> shape;
  for (const Axis axis : NHWC::order) {
    check.that(a[axis] == b[axis] || a[axis] == 1 || b[axis] == 1, "along ", name_of(axis),
               " the inputs must have one size, or the size 1, got ", a[axis], " and ", b[axis]);
    shape[axis] = a[axis] == 1 ? b[axis] : a[axis];
  }
  check.sizes("output", shape);
  return shape;
}

inline Validation validate_elementwise(const ElementwiseParams& params, const Operand& a, const Operand& b,
                                       const Operand& y) {
  Check check("add");
  check_activation(check, params.activation);
  check.that(params.activation.is_clamp(), "the activation must be a clamp, got ", params.activation.name());
  check.input("the first input", a);
  check.input("the second input", b);
  check.output("output", y, broadcast_shape(check, a.shape, b.shape));
  check.same_or_disjoint("output", y, "the first input", a);
  check.same_or_disjoint("output", y, "the second input", b);
  return check.result();
}

/// A view's stride along an axis, or 0 if it broadcasts there.
template <class AnyView>
std::int64_t broadcast_stride(const AnyView& view, Axis axis) {
  return view.shape()[axis] == 1 ? 0 : view.strides()[axis];
}

/// An 8-bit sum is rescale(rescale((a - za) << shift, a) + rescale((b - zb) << shift, b), output) + zy.
struct AddMultipliers {
  static constexpr int shift = 20;
  Multiplier a, b, output;

  static AddMultipliers from(const Quantization& a, const Quantization& b, const Quantization& y) {
    const double common = exact_product(2, static_cast<double>(std::max(a.scale, b.scale)));
    return {Multiplier::from(exact_quotient(static_cast<double>(a.scale), common)),
            Multiplier::from(exact_quotient(static_cast<double>(b.scale), common)),
            Multiplier::from(exact_quotient(common, exact_product(1 << shift, static_cast<double>(y.scale))))};
  }
};

///     static void run(Backend&, const ElementwiseParams&, const ViewOn<const T, ...>& a, const ViewOn<const T, ...>&
///     b,
///                     const ViewOn<T, ...>& y);
template <class T, class Layout, class Backend>
struct AddImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_add(Backend& backend, const ElementwiseParams& params, const ViewOn<const T, Layout, Backend>& a,
             const ViewOn<const T, Layout, Backend>& b, const ViewOn<T, Layout, Backend>& y) {
  require(validate_elementwise(params, describe(a), describe(b), describe(y)));
  if (!y.empty()) AddImpl<T, Layout, Backend>::run(backend, params, a, b, y);
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const ElementwiseParams& /*params*/, const Shape<Layout>& a, const Shape<Layout>& b) {
  detail::Check check("add");
  const Shape<NHWC> shape = detail::broadcast_shape(check, to_layout<NHWC>(a), to_layout<NHWC>(b));
  check.enforce();
  return to_layout<Layout>(shape);
}

template <detail::Described A, detail::DescribedLike<A> B, detail::DescribedLike<A> Y>
Validation validate(const ElementwiseParams& params, const A& a, const B& b, const Y& y) {
  return detail::validate_elementwise(params, detail::describe(a), detail::describe(b), detail::describe(y));
}

/// y = activation(a + b). `y` may be `a` or `b`, and each of the three may have its own quantisation.
template <BackendType Backend, detail::ComputeInputOn<Backend> A, detail::InputLike<A, Backend> B,
          detail::OutputLike<A, Backend> Y>
void add(Backend& backend, const ElementwiseParams& params, const A& a, const B& b, Y&& y) {
  detail::run_add<detail::TypeOf<A>, detail::LayoutOf<A>>(backend, params, a.const_view(), b.const_view(),
                                                          std::forward<Y>(y).view());
}

}  // namespace lathe

#define LATHE_INSTANCE_elementwise(T, L, B)                                                           \
  void lathe::detail::run_add<T, L, B>(B&, const lathe::ElementwiseParams&, LATHE_DETAIL_IN(T, L, B), \
                                       LATHE_DETAIL_IN(T, L, B), LATHE_DETAIL_OUT(T, L, B))
