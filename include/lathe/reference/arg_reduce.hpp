#pragma once

#include "lathe/ops/arg_reduce.hpp"
#include "lathe/reference/reduce.hpp"

namespace lathe {
namespace detail {
namespace oracle {

template <class T, class Layout>
auto arg_reduction(const ArgReduceParams& params, const View<const T, Layout>& x) {
  return [=](const Position& p) {
    return Expected{widen(extreme(reduced_part(x, params.axis, p), params.kind == ArgReduce::max).index)};
  };
}

}  // namespace oracle

template <class T, class Layout>
struct ArgReduceImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, const ArgReduceParams& params, const View<const T, Layout>& x,
                  const View<S32, Layout>& indices) {
    oracle::fill(indices, oracle::arg_reduction(params, x));
  }
};

}  // namespace detail

namespace reference {

template <detail::ComputeInputOn<Reference> X, detail::DescribedAs<S32, detail::LayoutOf<X>> Indices>
Definition definition(const ArgReduceParams& params, const X& x, const Indices& indices) {
  detail::require(validate(params, x, indices));
  return detail::oracle::define(indices, detail::oracle::arg_reduction(params, x.const_view()));
}

}  // namespace reference
}  // namespace lathe
