#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/moves.hpp"

namespace lathe {

/// How many times the input comes along each axis.
struct TileParams {
  std::int64_t n = 1, h = 1, w = 1, c = 1;

  std::int64_t& operator[](Axis axis) { return detail::along(axis, *this); }
  const std::int64_t& operator[](Axis axis) const { return detail::along(axis, *this); }
};

namespace detail {

LATHE_COMPACT inline Shape<NHWC> tile_shape(Check& check, const TileParams& params, const Shape<NHWC>& input) {
  Shape<NHWC> output;
  for (const Axis axis : NHWC::order) {
    if (!check.sizes("input", input) || !check.within("a number of repeats", params[axis], 0)) return input;
    // One that passes the limit of all sizes is refused with them.
    constexpr std::int64_t huge = std::int64_t{1} << 62;
    output[axis] = input[axis] > huge / (params[axis] + 1) ? huge : input[axis] * params[axis];
  }
  check.sizes("output", output);
  return output;
}

template <class T, class Layout, class Backend>
void run_tile(Backend& backend, const TileParams& params, const ViewOn<const T, Layout, Backend>& x,
              const ViewOn<T, Layout, Backend>& y) {
  require(validate_rearrangement("tile", tile_shape, params, describe(x), describe(y)));
  if (y.empty()) return;
  RegularTerm term(to_layout<NHWC>(x.shape()), strides_of(x));
  for (const Axis axis : NHWC::order) term[axis][1] = {params[axis], 0};
  run_gather<T, Layout>(backend, {"tile", &term}, x, y);
}

}  // namespace detail

/// Repeats the whole input along each axis. Along one of size 1, that is a broadcast.
template <BackendType Backend, detail::InputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void tile(Backend& backend, const TileParams& params, const X& x, Y&& y) {
  detail::run_tile<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(), std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(tile, TileParams);

template <>
struct detail::OperatorFor<TileParams> : KeepsValues {
  static constexpr std::string_view name = "tile";
  static constexpr auto shape = tile_shape;
  static void call(auto&... arguments) { tile(arguments...); }
};

}  // namespace lathe

// Instances: every element type.
#define LATHE_INSTANCE_tile(T, L, B)                                                            \
  void lathe::detail::run_tile<T, L, B>(B&, const lathe::TileParams&, LATHE_DETAIL_IN(T, L, B), \
                                        LATHE_DETAIL_OUT(T, L, B))
