#pragma once

#include <string_view>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/indexed.hpp"

namespace lathe {

struct ScatterParams {
  Axis axis = Axis::c;
  Scatter kind = Scatter::replace;
};

struct ScatterNdParams {
  /// The indices have a channel for each, in the order n, h, w, c.
  Axes axes{};
  Scatter kind = Scatter::replace;
};

namespace detail {

template <class Params>
concept ScatteringParams = OneOf<Params, ScatterParams, ScatterNdParams>;

constexpr Indexing indexing_of(const ScatterParams& params) { return {Indexer::scatter, params.axis, params.kind}; }
constexpr Indexing indexing_of(const ScatterNdParams& params) {
  return {Indexer::scatter_nd, params.axes, params.kind};
}

LATHE_COMPACT inline Validation validate_scatter(const Indexing& indexing, const Operand& x, const Operand& indices,
                                                 const Operand& updates, const Operand& y) {
  Check check(name_of(indexing.indexer));
  check.enumerator("kind", indexing.kind, Scatter::add);
  check.that(indexing.kind != Scatter::add || x.type.floating || x.type.name == S32::name,
             "adding needs floats or S32, got ", x.type.name);
  check.input("input", x);
  check.input("indices", indices);
  check.input("updates", updates);
  check.shape("updates", updates, list_shape(check, indexing, x.shape, indices.shape));
  check.output("output", y, x.shape);
  check.quantized_as("updates", updates, x.quantization);
  check.quantized_as("output", y, x.quantization);
  check.same_or_disjoint("output", y, "input", x);
  check.disjoint("output", y, "indices", indices);
  check.disjoint("output", y, "updates", updates);
  return check.result();
}

/// It checks the indices. The updates may be empty.
///
///     static void run(Backend&, const Indexing&, const ViewOn<const T, ...>& x, const ViewOn<const S32, ...>& indices,
///                     const ViewOn<const T, ...>& updates, const ViewOn<T, ...>& y);
template <class T, class Layout, class Backend>
struct ScatterImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_scatter(Backend& backend, const Indexing& indexing, const ViewOn<const T, Layout, Backend>& x,
                 const ViewOn<const S32, Layout, Backend>& indices, const ViewOn<const T, Layout, Backend>& updates,
                 const ViewOn<T, Layout, Backend>& y) {
  const auto scope = FloatScope::of<T>();
  require(validate_scatter(indexing, describe(x), describe(indices), describe(updates), describe(y)));
  if (!y.empty()) ScatterImpl<T, Layout, Backend>::run(backend, indexing, x, indices, updates, y);
}

}  // namespace detail

template <detail::ScatteringParams Params, LayoutType Layout>
Shape<Layout> output_shape(const Params& params, const Shape<Layout>& input, const Shape<Layout>& indices,
                           const Shape<Layout>& /*updates*/) {
  const detail::Indexing indexing = detail::indexing_of(params);
  detail::Check check(detail::name_of(indexing.indexer));
  detail::list_shape(check, indexing, to_layout<NHWC>(input), to_layout<NHWC>(indices));
  check.enforce();
  return input;
}

template <detail::ScatteringParams Params, detail::Described X, detail::DescribedAs<S32, detail::LayoutOf<X>> Indices,
          detail::DescribedLike<X> Updates, detail::DescribedLike<X> Y>
Validation validate(const Params& params, const X& x, const Indices& indices, const Updates& updates, const Y& y) {
  return detail::validate_scatter(detail::indexing_of(params), detail::describe(x), detail::describe(indices),
                                  detail::describe(updates), detail::describe(y));
}

/// y = x, and then each update goes where `gather` would have taken it from. `y` may be `x`.
template <BackendType Backend, detail::InputOn<Backend> X, detail::InputOf<S32, detail::LayoutOf<X>, Backend> Indices,
          detail::InputLike<X, Backend> Updates, detail::OutputLike<X, Backend> Y>
void scatter(Backend& backend, const ScatterParams& params, const X& x, const Indices& indices, const Updates& updates,
             Y&& y) {
  detail::run_scatter<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, detail::indexing_of(params), x.const_view(),
                                                              indices.const_view(), updates.const_view(),
                                                              std::forward<Y>(y).view());
}

/// The same for `gather_nd`.
template <BackendType Backend, detail::InputOn<Backend> X, detail::InputOf<S32, detail::LayoutOf<X>, Backend> Indices,
          detail::InputLike<X, Backend> Updates, detail::OutputLike<X, Backend> Y>
void scatter_nd(Backend& backend, const ScatterNdParams& params, const X& x, const Indices& indices,
                const Updates& updates, Y&& y) {
  detail::run_scatter<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, detail::indexing_of(params), x.const_view(),
                                                              indices.const_view(), updates.const_view(),
                                                              std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(scatter, ScatterParams);
LATHE_DETAIL_EXPLAIN(scatter_nd, ScatterNdParams);

template <>
struct detail::OperatorFor<ScatterParams> : KeepsValues {
  static constexpr std::string_view name = "scatter";
  static constexpr bool in_place = true;
  static void call(auto&... arguments) { scatter(arguments...); }
};

template <>
struct detail::OperatorFor<ScatterNdParams> : OperatorFor<ScatterParams> {
  static constexpr std::string_view name = "scatter_nd";
  static void call(auto&... arguments) { scatter_nd(arguments...); }
};

}  // namespace lathe

// Instances: every element type.
#define LATHE_INSTANCE_scatter(T, L, B)                                                                  \
  void lathe::detail::run_scatter<T, L, B>(B&, const lathe::detail::Indexing&, LATHE_DETAIL_IN(T, L, B), \
                                           LATHE_DETAIL_IN(lathe::S32, L, B), LATHE_DETAIL_IN(T, L, B),  \
                                           LATHE_DETAIL_OUT(T, L, B))
