#pragma once

#include <string_view>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/moves.hpp"

namespace lathe {

/// For each axis of the output, the axis of the input that runs along it.
struct TransposeParams {
  Axis n = Axis::n, h = Axis::h, w = Axis::w, c = Axis::c;

  Axis& operator[](Axis axis) { return detail::along(axis, *this); }
  const Axis& operator[](Axis axis) const { return detail::along(axis, *this); }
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

template <class T, class Layout, class Backend>
void run_transpose(Backend& backend, const TransposeParams& params, const ViewOn<const T, Layout, Backend>& x,
                   const ViewOn<T, Layout, Backend>& y) {
  require(validate_rearrangement("transpose", transpose_shape, params, describe(x), describe(y)));
  if (y.empty()) return;
  Position strides;
  for (const Axis axis : NHWC::order) strides[axis] = x.strides()[params[axis]];
  const RegularTerm term(to_layout<NHWC>(y.shape()), strides);
  run_gather<T, Layout>(backend, {"transpose", &term}, x, y);
}

}  // namespace detail

/// Permutes the axes, and keeps the layout. `convert` does the reverse.
template <BackendType Backend, detail::InputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void transpose(Backend& backend, const TransposeParams& params, const X& x, Y&& y) {
  detail::run_transpose<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(),
                                                                std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(transpose, TransposeParams);

template <>
struct detail::OperatorFor<TransposeParams> : KeepsValues {
  static constexpr std::string_view name = "transpose";
  static constexpr auto shape = transpose_shape;
  static void call(auto&... arguments) { transpose(arguments...); }
};

}  // namespace lathe

// Instances: every element type.
#define LATHE_INSTANCE_transpose(T, L, B)                                                                 \
  void lathe::detail::run_transpose<T, L, B>(B&, const lathe::TransposeParams&, LATHE_DETAIL_IN(T, L, B), \
                                             LATHE_DETAIL_OUT(T, L, B))
