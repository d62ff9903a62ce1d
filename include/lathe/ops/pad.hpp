#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/border.hpp"
#include "lathe/ops/moves.hpp"

namespace lathe {

struct PadParams {
  Border mode = Border::constant;
  /// The cells that each axis gains at its start and at its end: `{.h = 1, .w = 1}`. A negative number crops. What one
  /// end gains is made from the whole input, as in PyTorch, whatever the other loses.
  Position before{}, after{};
  /// For `Border::constant`.
  BorderValue value{};
};

namespace detail {

LATHE_COMPACT inline Shape<NHWC> pad_shape(Check& check, const PadParams& params, const Shape<NHWC>& input) {
  if (!check.sizes("input", input)) return {};
  Shape<NHWC> shape = input;
  for (const Axis axis : NHWC::order) {
    const auto [least, most] = std::minmax({params.before[axis], params.after[axis]});
    if (!check.that(-max_parameter <= least && most <= max_parameter, "before and after must be from ", -max_parameter,
                    " to ", max_parameter, ", got ", params.before[axis], " and ", params.after[axis], " along ",
                    name_of(axis)))
      return {};
    const std::int64_t cropped = std::max({std::int64_t{0}, -least, -least - most});
    check.that(cropped <= input[axis], "cannot crop ", cropped, " cells along ", name_of(axis),
               ", where the input has ", input[axis]);
    shape[axis] += least + most;
    check.that(params.mode == Border::constant || input[axis] > 0 || shape[axis] == 0, "input is empty along ",
               name_of(axis), ", which only a constant can pad");
  }
  check.sizes("output", shape);
  return shape;
}

LATHE_COMPACT inline Validation validate_pad(const PadParams& params, const Operand& x, const Operand& y) {
  Check check("pad");
  check_border(check, params.mode, params.value, x.type);
  return validate_gather(check, x, y, pad_shape(check, params, x.shape));
}

struct PadTerm {
  Border mode;
  Position before;
  Shape<NHWC> input;
  Position strides;

  std::int64_t operator()(Axis axis, std::int64_t i) const {
    const Range interior{0, input[axis]};
    const std::int64_t cell = i - before[axis];
    if (interior.contains(cell)) return cell * strides[axis];
    return mode == Border::constant ? Gather::outside : border_source(mode, interior, cell) * strides[axis];
  }
};

template <class T, class Layout, class Backend>
void run_pad(Backend& backend, const PadParams& params, const ViewOn<const T, Layout, Backend>& x,
             const ViewOn<T, Layout, Backend>& y) {
  const auto scope = FloatScope::of<T>();
  require(validate_pad(params, describe(x), describe(y)));
  if (y.empty()) return;
  const PadTerm term{params.mode, params.before, to_layout<NHWC>(x.shape()), strides_of(x)};
  GatherImpl<T, Layout, Backend>::run(backend, {"pad", &term, border_constant<T>(params.value, y.quantization())}, x,
                                      y);
  if constexpr (QuantizedType<T>) {
    if (x.quantization() == y.quantization()) return;
    // The constant has the output's quantisation already.
    ViewOn<T, Layout, Backend> moved = y;
    for (const Axis axis : Layout::order) {
      const std::int64_t begin = std::max<std::int64_t>(params.before[axis], 0);
      const std::int64_t end = y.shape()[axis] - std::max<std::int64_t>(params.after[axis], 0);
      if (params.mode == Border::constant) moved = moved.slice(axis, begin, end - begin);
    }
    requantize_moved<T, Layout>(backend, x.quantization(), moved);
  }
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const PadParams& params, const Shape<Layout>& input) {
  return detail::checked_shape("pad", detail::pad_shape, params, input);
}

template <detail::Described X, detail::DescribedLike<X> Y>
Validation validate(const PadParams& params, const X& x, const Y& y) {
  return detail::validate_pad(params, detail::describe(x), detail::describe(y));
}

/// Copies `x` into the middle of `y`, and fills the rest. Negative widths crop.
template <BackendType Backend, detail::InputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void pad(Backend& backend, const PadParams& params, const X& x, Y&& y) {
  detail::run_pad<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(), std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(pad, PadParams);

template <>
struct detail::OperatorFor<PadParams> : KeepsValues {
  static constexpr std::string_view name = "pad";
  static void call(auto&... arguments) { pad(arguments...); }
};

}  // namespace lathe

// Instances: every element type.
#define LATHE_INSTANCE_pad(T, L, B) \
  void lathe::detail::run_pad<T, L, B>(B&, const lathe::PadParams&, LATHE_DETAIL_IN(T, L, B), LATHE_DETAIL_OUT(T, L, B))
