#pragma once

#include <string_view>
#include <utility>

#include "lathe/ops/moves.hpp"

namespace lathe {

/// For each axis of the output, the axis of the input that runs along it.
struct TransposeParams {
  Axis n = Axis::n, h = Axis::h, w = Axis::w, c = Axis::c;

  Axis& operator[](Axis axis) { return axis == Axis::n ? n : axis == Axis::h ? h : axis == Axis::w ? w : c; }
  const Axis& operator[](Axis axis) const {
    return axis == Axis::n ? n : axis == Axis::h ? h : axis == Axis::w ? w : c;
  }
};

namespace detail {

LATHE_COMPACT inline Shape<NHWC> transpose_shape(Check& check, const TransposeParams& params,
                                                 const Shape<NHWC>& input) {
  Shape<NHWC> output;
  Axes taken;
  for (const Axis axis : NHWC::order) {
    if (!check.sizes("input", input) || !check.enumerator("an axis", params[axis], Axis::c)) return input;
    check.that(!taken.contains(params[axis]), "each axis of the input must be named once, got ", name_of(params[axis]),
               " twice");
    taken = taken | params[axis];
    output[axis] = input[params[axis]];
  }
  return output;
}

LATHE_COMPACT inline Validation validate_transpose(const TransposeParams& params, const Operand& x, const Operand& y) {
  Check check("transpose");
  return validate_gather(check, x, y, transpose_shape(check, params, x.shape));
}

template <class T, class Layout, class Backend>
void run_transpose(Backend& backend, const TransposeParams& params, const ViewOn<const T, Layout, Backend>& x,
                   const ViewOn<T, Layout, Backend>& y) {
  require(validate_transpose(params, describe(x), describe(y)));
  if (y.empty()) return;
  Position strides;
  for (const Axis axis : NHWC::order) strides[axis] = x.strides()[params[axis]];
  const RegularTerm term(to_layout<NHWC>(y.shape()), strides);
  run_gather<T, Layout>(backend, {"transpose", &term}, x, y);
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const TransposeParams& params, const Shape<Layout>& input) {
  return detail::checked_shape("transpose", detail::transpose_shape, params, input);
}

template <detail::Described X, detail::DescribedLike<X> Y>
Validation validate(const TransposeParams& params, const X& x, const Y& y) {
  return detail::validate_transpose(params, detail::describe(x), detail::describe(y));
}

/// Permutes the axes, and keeps the layout. `convert` does the reverse.
template <BackendType Backend, detail::InputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void transpose(Backend& backend, const TransposeParams& params, const X& x, Y&& y) {
  detail::run_transpose<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(),
                                                                std::forward<Y>(y).view());
}

template <>
struct detail::OperatorFor<TransposeParams> : KeepsValues {
  static constexpr std::string_view name = "transpose";
  static void call(auto&... arguments) { transpose(arguments...); }
};

}  // namespace lathe

// Instances: every element type.
#define LATHE_INSTANCE_transpose(T, L, B)                                                                 \
  void lathe::detail::run_transpose<T, L, B>(B&, const lathe::TransposeParams&, LATHE_DETAIL_IN(T, L, B), \
                                             LATHE_DETAIL_OUT(T, L, B))
