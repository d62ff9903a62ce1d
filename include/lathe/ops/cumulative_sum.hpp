// Instances: F32, F16, S32.
#pragma once

#include <concepts>
#include <string_view>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"

namespace lathe {

struct CumulativeSumParams {
  Axis axis = Axis::c;
  /// Whether each sum leaves out its own element, so that the first is 0.
  bool exclusive = false;
  /// Whether the sums run from the last element to the first.
  bool reverse = false;
};

namespace detail {

template <class T>
concept SummedType = FloatType<T> || std::same_as<T, S32>;

LATHE_COMPACT inline Shape<NHWC> cumulative_sum_shape(Check& check, const CumulativeSumParams& params,
                                                      const Shape<NHWC>& input) {
  check.enumerator("axis", params.axis, Axis::c);
  return input;
}

LATHE_COMPACT inline Validation validate_cumulative_sum(const CumulativeSumParams& params, const Operand& x,
                                                        const Operand& y) {
  Check check("cumulative_sum");
  check.input("input", x);
  check.output("output", y, cumulative_sum_shape(check, params, x.shape));
  check.same_or_disjoint("output", y, "input", x);
  return check.result();
}

///     static void run(Backend&, const CumulativeSumParams&, const ViewOn<const T, ...>& x, const ViewOn<T, ...>& y);
template <class T, class Layout, class Backend>
struct CumulativeSumImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_cumulative_sum(Backend& backend, const CumulativeSumParams& params, const ViewOn<const T, Layout, Backend>& x,
                        const ViewOn<T, Layout, Backend>& y) {
  const auto scope = FloatScope::of<T>();
  require(validate_cumulative_sum(params, describe(x), describe(y)));
  if (!y.empty()) CumulativeSumImpl<T, Layout, Backend>::run(backend, params, x, y);
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const CumulativeSumParams& params, const Shape<Layout>& input) {
  return detail::checked_shape("cumulative_sum", detail::cumulative_sum_shape, params, input);
}

template <detail::Described X, detail::DescribedLike<X> Y>
  requires detail::SummedType<detail::TypeOf<X>>
Validation validate(const CumulativeSumParams& params, const X& x, const Y& y) {
  return detail::validate_cumulative_sum(params, detail::describe(x), detail::describe(y));
}

/// The running sums along one axis. F16 is summed in F32, and S32 wraps. It can work in place.
template <BackendType Backend, detail::InputOn<Backend> X, detail::OutputLike<X, Backend> Y>
  requires detail::SummedType<detail::TypeOf<X>>
void cumulative_sum(Backend& backend, const CumulativeSumParams& params, const X& x, Y&& y) {
  detail::run_cumulative_sum<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(),
                                                                     std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(cumulative_sum, CumulativeSumParams);

template <>
struct detail::OperatorFor<CumulativeSumParams> : ComputesInPlace {
  static constexpr std::string_view name = "cumulative_sum";
  static void call(auto&... arguments) { cumulative_sum(arguments...); }
};

}  // namespace lathe

#define LATHE_INSTANCE_cumulative_sum(T, L, B)                                                                     \
  void lathe::detail::run_cumulative_sum<T, L, B>(B&, const lathe::CumulativeSumParams&, LATHE_DETAIL_IN(T, L, B), \
                                                  LATHE_DETAIL_OUT(T, L, B))
