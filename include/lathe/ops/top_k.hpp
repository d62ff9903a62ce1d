// Instances: the compute types, S32.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"

namespace lathe {

enum class TopK : std::uint8_t { greatest, least };

struct TopKParams {
  /// From 0 to the size of the axis.
  std::int64_t k = 1;
  Axis axis = Axis::c;
  TopK kind = TopK::greatest;
};

namespace detail {

LATHE_COMPACT inline Shape<NHWC> top_k_shape(Check& check, const TopKParams& params, const Shape<NHWC>& input) {
  check.enumerator("kind", params.kind, TopK::least);
  check.enumerator("axis", params.axis, Axis::c);
  check.within("the size of the axis", input[params.axis], 0);
  Shape<NHWC> shape = input;
  if (check.within("k", params.k, 0, input[params.axis])) shape[params.axis] = params.k;
  return shape;
}

LATHE_COMPACT inline Validation validate_top_k(const TopKParams& params, const Operand& x, const Operand& values,
                                               const Operand& indices) {
  Check check("top_k");
  check.input("input", x);
  check.output("values", values, top_k_shape(check, params, x.shape));
  check.quantized_as("values", values, x.quantization);
  check.output("indices", indices, values.shape);
  check.disjoint("values", values, "input", x);
  check.disjoint("indices", indices, "input", x);
  check.disjoint("indices", indices, "values", values);
  return check.result();
}

///     static void run(Backend&, const TopKParams&, const ViewOn<const T, ...>& x, const ViewOn<T, ...>& values,
///                     const ViewOn<S32, ...>& indices);
template <class T, class Layout, class Backend>
struct TopKImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_top_k(Backend& backend, const TopKParams& params, const ViewOn<const T, Layout, Backend>& x,
               const ViewOn<T, Layout, Backend>& values, const ViewOn<S32, Layout, Backend>& indices) {
  const FloatScope scope;
  require(validate_top_k(params, describe(x), describe(values), describe(indices)));
  if (!values.empty()) TopKImpl<T, Layout, Backend>::run(backend, params, x, values, indices);
}

}  // namespace detail

/// Of the values and of the indices.
template <LayoutType Layout>
std::array<Shape<Layout>, 2> output_shape(const TopKParams& params, const Shape<Layout>& input) {
  const Shape<Layout> shape = detail::checked_shape("top_k", detail::top_k_shape, params, input);
  return {shape, shape};
}

template <detail::Described X, detail::DescribedLike<X> Values, detail::DescribedAs<S32, detail::LayoutOf<X>> Indices>
  requires detail::ArithmeticType<detail::TypeOf<X>>
Validation validate(const TopKParams& params, const X& x, const Values& values, const Indices& indices) {
  return detail::validate_top_k(params, detail::describe(x), detail::describe(values), detail::describe(indices));
}

/// The k greatest or least elements along one axis and their indices, the best first. For either kind NaNs come before
/// all numbers, and of equal elements the one with the lower index. `values` has the input's quantisation.
template <BackendType Backend, detail::InputOn<Backend> X, detail::OutputLike<X, Backend> Values,
          detail::OutputOf<S32, detail::LayoutOf<X>, Backend> Indices>
  requires detail::ArithmeticType<detail::TypeOf<X>>
void top_k(Backend& backend, const TopKParams& params, const X& x, Values&& values, Indices&& indices) {
  detail::run_top_k<detail::TypeOf<X>, detail::LayoutOf<X>>(
      backend, params, x.const_view(), std::forward<Values>(values).view(), std::forward<Indices>(indices).view());
}

LATHE_DETAIL_EXPLAIN(top_k, TopKParams);

template <>
struct detail::OperatorFor<TopKParams> : KeepsValues {
  static constexpr std::string_view name = "top_k";
  template <class T>
  using Result = std::tuple<T, S32>;
  static void call(auto&... arguments) { top_k(arguments...); }
};

}  // namespace lathe

#define LATHE_INSTANCE_top_k(T, L, B)                                                            \
  void lathe::detail::run_top_k<T, L, B>(B&, const lathe::TopKParams&, LATHE_DETAIL_IN(T, L, B), \
                                         LATHE_DETAIL_OUT(T, L, B), LATHE_DETAIL_OUT(lathe::S32, L, B))
