#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"
#include "lathe/ops/reduce.hpp"

namespace lathe {

enum class ArgReduce : std::uint8_t { min, max };

struct ArgReduceParams {
  ArgReduce kind = ArgReduce::max;
  /// It keeps the size 1.
  Axis axis = Axis::c;
};

namespace detail {

LATHE_COMPACT inline Shape<NHWC> arg_reduce_shape(Check& check, const ArgReduceParams& params,
                                                  const Shape<NHWC>& input) {
  check.enumerator("kind", params.kind, ArgReduce::max);
  check.enumerator("axis", params.axis, Axis::c);
  const Shape<NHWC> shape = reduced_shape(check, params.axis, input);
  check.within("the size of the reduced axis", input[params.axis], 1);
  return shape;
}

LATHE_COMPACT inline Validation validate_arg_reduce(const ArgReduceParams& params, const Operand& x,
                                                    const Operand& indices) {
  Check check("arg_reduce");
  check.input("input", x);
  check.output("indices", indices, arg_reduce_shape(check, params, x.shape));
  check.disjoint("indices", indices, "input", x);
  return check.result();
}

///     static void run(Backend&, const ArgReduceParams&, const ViewOn<const T, ...>& x,
///                     const ViewOn<S32, ...>& indices);
template <class T, class Layout, class Backend>
struct ArgReduceImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_arg_reduce(Backend& backend, const ArgReduceParams& params, const ViewOn<const T, Layout, Backend>& x,
                    const ViewOn<S32, Layout, Backend>& indices) {
  const auto scope = FloatScope::of<T>();
  require(validate_arg_reduce(params, describe(x), describe(indices)));
  if (!indices.empty()) ArgReduceImpl<T, Layout, Backend>::run(backend, params, x, indices);
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const ArgReduceParams& params, const Shape<Layout>& input) {
  return detail::checked_shape("arg_reduce", detail::arg_reduce_shape, params, input);
}

template <detail::ComputeDescribed X, detail::DescribedAs<S32, detail::LayoutOf<X>> Indices>
Validation validate(const ArgReduceParams& params, const X& x, const Indices& indices) {
  return detail::validate_arg_reduce(params, detail::describe(x), detail::describe(indices));
}

/// The index of the least or the greatest element along one axis: the first NaN, else the first tie.
template <BackendType Backend, detail::ComputeInputOn<Backend> X,
          detail::OutputOf<S32, detail::LayoutOf<X>, Backend> Indices>
void arg_reduce(Backend& backend, const ArgReduceParams& params, const X& x, Indices&& indices) {
  detail::run_arg_reduce<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(),
                                                                 std::forward<Indices>(indices).view());
}

LATHE_DETAIL_EXPLAIN(arg_reduce, ArgReduceParams);

template <>
struct detail::OperatorFor<ArgReduceParams> : Computes {
  static constexpr std::string_view name = "arg_reduce";
  template <class T>
  using Result = S32;
  static void call(auto&... arguments) { arg_reduce(arguments...); }
};

}  // namespace lathe

#define LATHE_INSTANCE_arg_reduce(T, L, B)                                                                 \
  void lathe::detail::run_arg_reduce<T, L, B>(B&, const lathe::ArgReduceParams&, LATHE_DETAIL_IN(T, L, B), \
                                              LATHE_DETAIL_OUT(lathe::S32, L, B))
