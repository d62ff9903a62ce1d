#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/moves.hpp"

namespace lathe {

/// As `begin:end:step` in NumPy and ONNX: a negative index counts from the end, and one that is too far out is cut.
struct Slice {
  std::optional<std::int64_t> begin{}, end{};
  std::int64_t step = 1;
};

struct SliceParams {
  Slice n{}, h{}, w{}, c{};

  Slice& operator[](Axis axis) { return detail::along(axis, *this); }
  const Slice& operator[](Axis axis) const { return detail::along(axis, *this); }
};

namespace detail {

/// The cells that a slice takes. The step of a lone one is 0.
struct SlicedCells {
  std::int64_t first = 0, step = 0, count = 0;
};

LATHE_COMPACT inline SlicedCells cells_of(const Slice& slice, std::int64_t size) {
  const bool back = slice.step < 0;
  const std::int64_t lowest = back ? -1 : 0;
  const auto place = [&](std::optional<std::int64_t> index, bool upper) {
    if (!index) return upper ? size + lowest : lowest;
    return std::clamp(*index < 0 ? *index + size : *index, lowest, size + lowest);
  };
  const std::int64_t first = place(slice.begin, back);
  const std::int64_t distance = place(slice.end, !back) - first;
  if (back ? distance >= 0 : distance <= 0) return {};
  const std::int64_t count = (distance + (back ? 1 : -1)) / slice.step + 1;
  return {first, count > 1 ? slice.step : 0, count};
}

LATHE_COMPACT inline Shape<NHWC> slice_shape(Check& check, const SliceParams& params, const Shape<NHWC>& input) {
  Shape<NHWC> output;
  for (const Axis axis : NHWC::order) {
    if (!check.sizes("input", input) ||
        !check.that(params[axis].step != 0, "the step along ", name_of(axis), " must not be 0"))
      return input;
    output[axis] = cells_of(params[axis], input[axis]).count;
  }
  return output;
}

template <class T, class Layout, class Backend>
void run_slice(Backend& backend, const SliceParams& params, const ViewOn<const T, Layout, Backend>& x,
               const ViewOn<T, Layout, Backend>& y) {
  require(validate_rearrangement("slice", slice_shape, params, describe(x), describe(y)));
  if (y.empty()) return;
  Position first;
  Position step;
  for (const Axis axis : NHWC::order) {
    const SlicedCells cells = cells_of(params[axis], x.shape()[axis]);
    first[axis] = cells.first * x.strides()[axis];
    step[axis] = cells.step * x.strides()[axis];
  }
  const auto term = [first, step](Axis axis, std::int64_t i) { return first[axis] + i * step[axis]; };
  run_gather<T, Layout>(backend, {"slice", &term}, x, y);
}

}  // namespace detail

/// Copies every `step`-th cell of a stretch of each axis. With a step of 1, `View::slice` needs no copy.
template <BackendType Backend, detail::InputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void slice(Backend& backend, const SliceParams& params, const X& x, Y&& y) {
  detail::run_slice<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(), std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(slice, SliceParams);

template <>
struct detail::OperatorFor<SliceParams> : KeepsValues {
  static constexpr std::string_view name = "slice";
  static constexpr auto shape = slice_shape;
  static void call(auto&... arguments) { slice(arguments...); }
};

}  // namespace lathe

// Instances: every element type.
#define LATHE_INSTANCE_slice(T, L, B)                                                             \
  void lathe::detail::run_slice<T, L, B>(B&, const lathe::SliceParams&, LATHE_DETAIL_IN(T, L, B), \
                                         LATHE_DETAIL_OUT(T, L, B))
