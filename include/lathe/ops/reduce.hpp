#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"

namespace lathe {

enum class Reduce : std::uint8_t {
  sum,
  mean,
  sum_of_squares,
  product,  ///< Floats alone.
  min,
  max,
};

struct ReduceParams {
  Reduce kind = Reduce::sum;
  /// At least one. Reduced axes keep the size 1.
  Axes axes{};
};

namespace detail {

/// The output has the input's type, or is `S32` for an 8-bit sum.
template <class Out, class T>
concept ReductionOf = ComputeType<T> && (std::same_as<Out, T> || (QuantizedType<T> && std::same_as<Out, S32>));

LATHE_COMPACT inline Shape<NHWC> reduced_shape(Check& check, const Axes& axes, const Shape<NHWC>& shape) {
  check.axes(axes);
  Shape<NHWC> result = shape;
  for (const Axis axis : NHWC::order) {
    if (!axes.contains(axis)) continue;
    check.that(shape[axis] > 0, "input is empty along the reduced axis ", name_of(axis));
    result[axis] = 1;
  }
  return result;
}

LATHE_COMPACT inline Validation validate_reduce(const ReduceParams& params, const Operand& x, const Operand& y) {
  Check check("reduce");
  check.enumerator("kind", params.kind, Reduce::max);
  check.input("input", x);
  check.output("output", y, reduced_shape(check, params.axes, x.shape));
  check.that(params.kind != Reduce::product || x.type.floating, "a product needs floats, got ", x.type.name);
  check.that(y.type.name == x.type.name || params.kind == Reduce::sum || params.kind == Reduce::sum_of_squares,
             "output must be ", x.type.name, ": only a sum or a sum of squares can be ", y.type.name);
  check.disjoint("output", y, "input", x);
  return check.result();
}

///     static void run(Backend&, const ReduceParams&, const ViewOn<const T, ...>& x, const ViewOn<Out, ...>& y);
template <class T, class Out, class Layout, class Backend>
struct ReduceImpl : MissingInclude<Backend> {};

template <class T, class Out, class Layout, class Backend>
void run_reduce(Backend& backend, const ReduceParams& params, const ViewOn<const T, Layout, Backend>& x,
                const ViewOn<Out, Layout, Backend>& y) {
  const auto scope = FloatScope::of<T>();
  require(validate_reduce(params, describe(x), describe(y)));
  if (!y.empty()) ReduceImpl<T, Out, Layout, Backend>::run(backend, params, x, y);
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const ReduceParams& params, const Shape<Layout>& input) {
  return detail::checked_shape("reduce", detail::reduced_shape, params.axes, input);
}

template <detail::Described X, detail::Described Y>
  requires detail::ReductionOf<detail::TypeOf<Y>, detail::TypeOf<X>> &&
           std::same_as<detail::LayoutOf<X>, detail::LayoutOf<Y>>
Validation validate(const ReduceParams& params, const X& x, const Y& y) {
  return detail::validate_reduce(params, detail::describe(x), detail::describe(y));
}

/// An 8-bit output may have its own quantisation. An `S32` output takes the sum of `stored - zero point`, or of its
/// square, saturated.
template <BackendType Backend, detail::ComputeInputOn<Backend> X, class Y>
  requires detail::OutputOf<Y, detail::TypeOf<Y>, detail::LayoutOf<X>, Backend> &&
           detail::ReductionOf<detail::TypeOf<Y>, detail::TypeOf<X>>
void reduce(Backend& backend, const ReduceParams& params, const X& x, Y&& y) {
  detail::run_reduce<detail::TypeOf<X>, detail::TypeOf<Y>, detail::LayoutOf<X>>(backend, params, x.const_view(),
                                                                                std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(reduce, ReduceParams);

template <>
struct detail::OperatorFor<ReduceParams> : Computes {
  static constexpr std::string_view name = "reduce";
  static void call(auto&... arguments) { reduce(arguments...); }
};

}  // namespace lathe

#define LATHE_INSTANCE_reduce(T, U, L, B)                                                              \
  void lathe::detail::run_reduce<T, U, L, B>(B&, const lathe::ReduceParams&, LATHE_DETAIL_IN(T, L, B), \
                                             LATHE_DETAIL_OUT(U, L, B))
