#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/pool2d.hpp"

namespace lathe {

struct AdaptivePool2dParams {
  /// Max or average.
  Pool kind = Pool::average;
  /// The output's, which may be larger than the input's.
  Size2d size = 1;
};

namespace detail {

/// PyTorch's windows along one axis.
struct AdaptiveAxis {
  std::int64_t input, output;

  Range operator[](std::int64_t out) const { return {out * input / output, ceil_div((out + 1) * input, output)}; }

  /// Each window has so many cells, or one more.
  std::int64_t fewest_cells() const { return ceil_div(input, output); }

  /// Whether all have one size and one stride.
  bool regular() const { return input >= output && input % output <= 1; }
  WindowAxis as_window() const {
    return {.input = input, .output = output, .size = fewest_cells(), .stride = output == 1 ? 1 : input / output};
  }
};

/// One call's checked arguments. The output is not empty.
template <class T, class Layout, class Memory>
struct AdaptivePoolCall {
  Pool kind;
  View<const T, Layout, Memory> x;
  View<T, Layout, Memory> y;

  AdaptiveAxis rows() const { return {x.shape().h, y.shape().h}; }
  AdaptiveAxis columns() const { return {x.shape().w, y.shape().w}; }

  /// The plain pool that does the same, if there is one.
  std::optional<PoolCall<T, Layout, Memory>> as_pool() const {
    if (!rows().regular() || !columns().regular()) return {};
    return {{kind, false, {rows().as_window(), columns().as_window()}, x, y, {}}};
  }

  /// The global pool that makes one pixel of the output.
  PoolCall<T, Layout, Memory> pixel(std::int64_t h, std::int64_t w) const {
    const auto crop = [](const auto& view, Range down, Range across) {
      return view.slice(Axis::h, down.begin, down.size()).slice(Axis::w, across.begin, across.size());
    };
    return *AdaptivePoolCall{kind, crop(x, rows()[h], columns()[w]), crop(y, {h, h + 1}, {w, w + 1})}.as_pool();
  }
};

LATHE_COMPACT inline Shape<NHWC> adaptive_pool2d_shape(Check& check, const AdaptivePool2dParams& params,
                                                       const Shape<NHWC>& input) {
  check.enumerator("kind", params.kind, Pool::l2);
  check.that(params.kind != Pool::l2, "kind must be max or average");
  check.within("size.h", params.size.h, 1);
  check.within("size.w", params.size.w, 1);
  check.within("the input's height", input.h, 1);
  check.within("the input's width", input.w, 1);
  return {input.n, params.size.h, params.size.w, input.c};
}

LATHE_COMPACT inline Validation validate_adaptive_pool2d(const AdaptivePool2dParams& params, const Operand& x,
                                                         const Operand& y) {
  Check check("adaptive_pool2d");
  check.input("input", x);
  check.output("output", y, adaptive_pool2d_shape(check, params, x.shape));
  check.disjoint("output", y, "input", x);
  return check.result();
}

///     static void run(Backend&, const AdaptivePoolCall<T, Layout, Memory>&);
template <class T, class Layout, class Backend>
struct AdaptivePool2dImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_adaptive_pool2d(Backend& backend, const AdaptivePool2dParams& params,
                         const ViewOn<const T, Layout, Backend>& x, const ViewOn<T, Layout, Backend>& y) {
  const auto scope = FloatScope::of<T>();
  require(validate_adaptive_pool2d(params, describe(x), describe(y)));
  if (!y.empty()) AdaptivePool2dImpl<T, Layout, Backend>::run(backend, {params.kind, x, y});
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const AdaptivePool2dParams& params, const Shape<Layout>& input) {
  return detail::checked_shape("adaptive_pool2d", detail::adaptive_pool2d_shape, params, input);
}

template <detail::ComputeDescribed X, detail::DescribedLike<X> Y>
Validation validate(const AdaptivePool2dParams& params, const X& x, const Y& y) {
  return detail::validate_adaptive_pool2d(params, detail::describe(x), detail::describe(y));
}

/// Along each axis, output i pools the cells from floor(i in / out) up to ceil((i + 1) in / out). An 8-bit output may
/// have its own quantisation.
template <BackendType Backend, detail::ComputeInputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void adaptive_pool2d(Backend& backend, const AdaptivePool2dParams& params, const X& x, Y&& y) {
  detail::run_adaptive_pool2d<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(),
                                                                      std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(adaptive_pool2d, AdaptivePool2dParams);

template <>
struct detail::OperatorFor<AdaptivePool2dParams> : KeepsValues {
  static constexpr std::string_view name = "adaptive_pool2d";
  static void call(auto&... arguments) { adaptive_pool2d(arguments...); }
};

}  // namespace lathe

#define LATHE_INSTANCE_adaptive_pool2d(T, L, B)                                                                      \
  void lathe::detail::run_adaptive_pool2d<T, L, B>(B&, const lathe::AdaptivePool2dParams&, LATHE_DETAIL_IN(T, L, B), \
                                                   LATHE_DETAIL_OUT(T, L, B))
