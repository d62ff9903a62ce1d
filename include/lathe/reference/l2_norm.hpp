#pragma once

#include "lathe/ops/l2_norm.hpp"
#include "lathe/reference/normalization.hpp"

namespace lathe {
namespace detail {

template <class T, class Layout>
struct L2NormImpl<T, Layout, Reference> {
  static oracle::Normalized<T, Layout> elements(const NormSpec& spec, const View<const T, Layout>& x) {
    return {{.spec = spec, .gamma = {1}, .beta = {0}}, x};
  }

  static void run(Reference& /*backend*/, const NormSpec& spec, const View<const T, Layout>& x,
                  const View<T, Layout>& y) {
    oracle::fill(y, elements(spec, x));
  }
};

}  // namespace detail

namespace reference {

template <detail::ComputeInputOn<Reference> X, detail::DescribedLike<X> Y>
Definition definition(const L2NormParams& params, const X& x, const Y& y) {
  const detail::FloatScope scope;
  detail::require(validate(params, x, y));
  const detail::NormSpec spec = detail::l2_norm_spec(params, x.quantization(), detail::describe(y).quantization);
  return detail::oracle::define(
      y, detail::L2NormImpl<detail::TypeOf<X>, detail::LayoutOf<X>, Reference>::elements(spec, x.const_view()));
}

}  // namespace reference
}  // namespace lathe
