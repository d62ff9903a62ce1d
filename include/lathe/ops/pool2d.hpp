#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"
#include "lathe/ops/window.hpp"

namespace lathe {

enum class Pool : std::uint8_t {
  max,
  average,
  l2,  ///< The square root of the average square. Floats alone.
};

struct Pool2dParams {
  Pool kind = Pool::max;
  Size2d window = 1;
  Size2d stride = 1;
  Padding padding{};
  Size2d dilation = 1;
  /// Whether the divisor of an average or L2 pool counts declared padding. It never counts ceil mode's overhang.
  /// A window of counted padding alone gives 0; any other window without a real cell is refused.
  bool count_padding = false;
  /// Rounds the output size up, then drops a last window that would start past the input.
  bool ceil_mode = false;
  /// The window is the whole image. `window`, `stride`, `padding` and `dilation` must keep their defaults.
  bool global = false;
};

namespace detail {

/// One call's checked arguments. The output is not empty, and each window holds a real cell or counted padding.
template <class T, class Layout, class Memory>
struct PoolCall {
  Pool kind;
  bool count_padding;
  Window window;
  View<const T, Layout, Memory> x;
  View<T, Layout, Memory> y;
  std::optional<View<S32, Layout, Memory>> indices;  ///< Max pools alone.
};

/// The cells of one output's window along one axis that an average is divided by.
constexpr std::int64_t counted_cells(const WindowAxis& axis, std::int64_t out, bool count_padding) {
  return (count_padding ? axis.padded_taps(out) : axis.real_taps(out)).size();
}

LATHE_COMPACT inline bool has_empty_window(const WindowAxis& axis) {
  if (axis.real_taps(0).empty() || axis.real_taps(axis.output - 1).empty()) return true;
  // The windows between those two miss the input only if it can fall between two taps. Each that hits it hits one
  // cell, and once a cell comes up again, so do all that followed it.
  const std::int64_t end = std::min(axis.output, axis.input + 1);
  for (std::int64_t out = 1; axis.dilation > axis.input && out < end && axis.cell(out) < 0; ++out) {
    if (axis.real_taps(out).empty()) return true;
  }
  return false;
}

LATHE_COMPACT inline Window resolve_window(Check& check, const Pool2dParams& params, const Shape<NHWC>& input) {
  check.enumerator("kind", params.kind, Pool::l2);
  if (params.global) {
    check.that(params.window == 1 && params.stride == 1 && params.padding == Padding{} && params.dilation == 1,
               "a global pool takes no window, stride, padding or dilation");
    Window window = resolve_window(check, WindowParams{}, input);
    for (WindowAxis* axis : {&window.h, &window.w}) *axis = {.input = axis->input, .size = axis->input};
    return window;
  }
  const Window window = resolve_window(
      check, WindowParams{params.window, params.stride, params.padding, params.dilation, params.ceil_mode}, input);
  check.that(window.taps() <= max_elements, "window has more than 2^46 cells: ", params.window);
  check.that(
      (params.count_padding && params.kind != Pool::max) || !(has_empty_window(window.h) || has_empty_window(window.w)),
      "a window of ", params.window, " would hold nothing but padding on an input of ", Size2d{input.h, input.w},
      ", which only an average or L2 pool with count_padding allows");
  return window;
}

LATHE_COMPACT inline Window check_pool2d(Check& check, const Pool2dParams& params, const Operand& x, const Operand& y,
                                         const Operand* indices) {
  check.input("input", x);
  const Window window = resolve_window(check, params, x.shape);
  check.that(params.kind != Pool::l2 || x.type.floating, "an L2 pool needs floats, got ", x.type.name);
  check.output("output", y, {x.shape.n, window.h.output, window.w.output, x.shape.c});
  check.disjoint("output", y, "input", x);
  if (indices != nullptr && check.that(params.kind == Pool::max, "only a max pool returns indices")) {
    check.within("with indices, the input's h * w", x.shape.h * x.shape.w, 1);
    check.output("indices", *indices, y.shape);
    check.disjoint("indices", *indices, "input", x);
    check.disjoint("indices", *indices, "output", y);
  }
  return window;
}

///     static void run(Backend&, const PoolCall<T, Layout, Memory>&);
template <class T, class Layout, class Backend>
struct Pool2dImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_pool2d(Backend& backend, const Pool2dParams& params, const ViewOn<const T, Layout, Backend>& x,
                const ViewOn<T, Layout, Backend>& y, const std::optional<ViewOn<S32, Layout, Backend>>& indices) {
  const auto scope = FloatScope::of<T>();
  Check check("pool2d");
  const Operand places = indices ? describe(*indices) : Operand{};
  const Window window = check_pool2d(check, params, describe(x), describe(y), indices ? &places : nullptr);
  check.enforce();
  if (!y.empty())
    Pool2dImpl<T, Layout, Backend>::run(backend, {params.kind, params.count_padding, window, x, y, indices});
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const Pool2dParams& params, const Shape<Layout>& input) {
  detail::Check check("pool2d");
  const detail::Window window = detail::resolve_window(check, params, to_layout<NHWC>(input));
  check.enforce();
  return to_layout<Layout>(Shape<NHWC>{input.n, window.h.output, window.w.output, input.c});
}

template <detail::ComputeDescribed X, detail::DescribedLike<X> Y>
Validation validate(const Pool2dParams& params, const X& x, const Y& y) {
  detail::Check check("pool2d");
  detail::check_pool2d(check, params, detail::describe(x), detail::describe(y), nullptr);
  return check.result();
}

template <detail::ComputeDescribed X, detail::DescribedLike<X> Y, detail::DescribedAs<S32, detail::LayoutOf<X>> Indices>
Validation validate(const Pool2dParams& params, const X& x, const Y& y, const Indices& indices) {
  detail::Check check("pool2d");
  const detail::Operand places = detail::describe(indices);
  detail::check_pool2d(check, params, detail::describe(x), detail::describe(y), &places);
  return check.result();
}

/// An 8-bit output may have its own quantisation.
template <BackendType Backend, detail::ComputeInputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void pool2d(Backend& backend, const Pool2dParams& params, const X& x, Y&& y) {
  detail::run_pool2d<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(), std::forward<Y>(y).view(),
                                                             std::nullopt);
}

/// A max pool that also returns where each maximum lies, as `row * input width + column`: the first NaN, else the
/// first tie.
template <BackendType Backend, detail::ComputeInputOn<Backend> X, detail::OutputLike<X, Backend> Y,
          detail::OutputOf<S32, detail::LayoutOf<X>, Backend> Indices>
void pool2d(Backend& backend, const Pool2dParams& params, const X& x, Y&& y, Indices&& indices) {
  detail::run_pool2d<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(), std::forward<Y>(y).view(),
                                                             std::forward<Indices>(indices).view());
}

LATHE_DETAIL_EXPLAIN(pool2d, Pool2dParams);

template <>
struct detail::OperatorFor<Pool2dParams> : KeepsValues {
  static constexpr std::string_view name = "pool2d";
  static void call(auto&... arguments) { pool2d(arguments...); }
};

}  // namespace lathe

#define LATHE_INSTANCE_pool2d(T, L, B)                                                              \
  void lathe::detail::run_pool2d<T, L, B>(B&, const lathe::Pool2dParams&, LATHE_DETAIL_IN(T, L, B), \
                                          LATHE_DETAIL_OUT(T, L, B),                                \
                                          const std::optional<lathe::detail::ViewOn<lathe::S32, L, B>>&)
