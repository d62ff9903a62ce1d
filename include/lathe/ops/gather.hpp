#pragma once

#include <string_view>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/indexed.hpp"

namespace lathe {

struct GatherParams {
  Axis axis = Axis::c;
};

struct GatherNdParams {
  /// The indices have a channel for each, in the order n, h, w, c.
  Axes axes{};
};

namespace detail {

template <class Params>
concept GatheringParams = OneOf<Params, GatherParams, GatherNdParams>;

constexpr Indexing indexing_of(const GatherParams& params) { return {Indexer::gather, params.axis}; }
constexpr Indexing indexing_of(const GatherNdParams& params) { return {Indexer::gather_nd, params.axes}; }

LATHE_COMPACT inline Validation validate_look_up(const Indexing& indexing, const Operand& x, const Operand& indices,
                                                 const Operand& y) {
  Check check(name_of(indexing.indexer));
  check.input("input", x);
  check.input("indices", indices);
  check.output("output", y, list_shape(check, indexing, x.shape, indices.shape));
  check.quantized_as("output", y, x.quantization);
  check.disjoint("output", y, "input", x);
  check.disjoint("output", y, "indices", indices);
  return check.result();
}

/// It checks the indices.
///
///     static void run(Backend&, const Indexing&, const ViewOn<const T, ...>& x, const ViewOn<const S32, ...>& indices,
///                     const ViewOn<T, ...>& y);
template <class T, class Layout, class Backend>
struct LookUpImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_look_up(Backend& backend, const Indexing& indexing, const ViewOn<const T, Layout, Backend>& x,
                 const ViewOn<const S32, Layout, Backend>& indices, const ViewOn<T, Layout, Backend>& y) {
  require(validate_look_up(indexing, describe(x), describe(indices), describe(y)));
  if (!y.empty()) LookUpImpl<T, Layout, Backend>::run(backend, indexing, x, indices, y);
}

}  // namespace detail

template <detail::GatheringParams Params, LayoutType Layout>
Shape<Layout> output_shape(const Params& params, const Shape<Layout>& input, const Shape<Layout>& indices) {
  const detail::Indexing indexing = detail::indexing_of(params);
  detail::Check check(detail::name_of(indexing.indexer));
  const Shape<NHWC> shape = detail::list_shape(check, indexing, to_layout<NHWC>(input), to_layout<NHWC>(indices));
  check.enforce();
  return to_layout<Layout>(shape);
}

template <detail::GatheringParams Params, detail::Described X, detail::DescribedAs<S32, detail::LayoutOf<X>> Indices,
          detail::DescribedLike<X> Y>
Validation validate(const Params& params, const X& x, const Indices& indices, const Y& y) {
  return detail::validate_look_up(detail::indexing_of(params), detail::describe(x), detail::describe(indices),
                                  detail::describe(y));
}

/// y[p] = x[p, with indices[p] along the axis]. A negative index counts from the end.
template <BackendType Backend, detail::InputOn<Backend> X, detail::InputOf<S32, detail::LayoutOf<X>, Backend> Indices,
          detail::OutputLike<X, Backend> Y>
void gather(Backend& backend, const GatherParams& params, const X& x, const Indices& indices, Y&& y) {
  detail::run_look_up<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, detail::indexing_of(params), x.const_view(),
                                                              indices.const_view(), std::forward<Y>(y).view());
}

/// The same along several axes, with each pixel of `indices` holding the coordinates of one place.
template <BackendType Backend, detail::InputOn<Backend> X, detail::InputOf<S32, detail::LayoutOf<X>, Backend> Indices,
          detail::OutputLike<X, Backend> Y>
void gather_nd(Backend& backend, const GatherNdParams& params, const X& x, const Indices& indices, Y&& y) {
  detail::run_look_up<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, detail::indexing_of(params), x.const_view(),
                                                              indices.const_view(), std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(gather, GatherParams);
LATHE_DETAIL_EXPLAIN(gather_nd, GatherNdParams);

template <>
struct detail::OperatorFor<GatherParams> : KeepsValues {
  static constexpr std::string_view name = "gather";
  static void call(auto&... arguments) { lathe::gather(arguments...); }
};

template <>
struct detail::OperatorFor<GatherNdParams> : KeepsValues {
  static constexpr std::string_view name = "gather_nd";
  static void call(auto&... arguments) { gather_nd(arguments...); }
};

}  // namespace lathe

// Instances: every element type.
#define LATHE_INSTANCE_gather(T, L, B)                                                                   \
  void lathe::detail::run_look_up<T, L, B>(B&, const lathe::detail::Indexing&, LATHE_DETAIL_IN(T, L, B), \
                                           LATHE_DETAIL_IN(lathe::S32, L, B), LATHE_DETAIL_OUT(T, L, B))
