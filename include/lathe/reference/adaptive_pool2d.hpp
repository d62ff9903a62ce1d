#pragma once

#include "lathe/ops/adaptive_pool2d.hpp"
#include "lathe/reference/pool2d.hpp"

namespace lathe {
namespace detail {
namespace oracle {

/// Each output is a global pool of its window.
template <class T, class Layout>
auto adaptive_pooling(Pool kind, Size2d size, const View<const T, Layout>& x, const Quantization& output) {
  return [=](const Position& p) {
    const Range rows = AdaptiveAxis{x.shape().h, size.h}[p.h];
    const Range columns = AdaptiveAxis{x.shape().w, size.w}[p.w];
    const Window whole{{.input = rows.size(), .size = rows.size()}, {.input = columns.size(), .size = columns.size()}};
    const auto cells = x.slice(Axis::h, rows.begin, rows.size()).slice(Axis::w, columns.begin, columns.size());
    return Pooling<T, Layout>{kind, false, whole, cells, output}({.n = p.n, .c = p.c});
  };
}

}  // namespace oracle

template <class T, class Layout>
struct AdaptivePool2dImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, const AdaptivePoolCall<T, Layout, Host>& call) {
    const auto& [kind, x, y] = call;
    oracle::fill(y, oracle::adaptive_pooling(kind, {y.shape().h, y.shape().w}, x, y.quantization()));
  }
};

}  // namespace detail

namespace reference {

template <detail::ComputeInputOn<Reference> X, detail::DescribedLike<X> Y>
Definition definition(const AdaptivePool2dParams& params, const X& x, const Y& y) {
  detail::require(validate(params, x, y));
  return detail::oracle::define(
      y, detail::oracle::adaptive_pooling(params.kind, params.size, x.const_view(), detail::describe(y).quantization));
}

}  // namespace reference
}  // namespace lathe
