#pragma once

#include "lathe/ops/gather.hpp"
#include "lathe/reference/indexed.hpp"

namespace lathe {

template <class T, class Layout>
struct detail::LookUpImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, const Indexing& indexing, const View<const T, Layout>& x,
                  const View<const S32, Layout>& indices, const View<T, Layout>& y) {
    oracle::require_in_range(indexing, x.shape(), indices);
    for_each_position(y.shape(),
                      [&](const Position& p) { y[p] = x[oracle::partner(indexing, x.shape(), indices, p)]; });
  }
};

namespace reference {

template <detail::GatheringParams Params, detail::InputOn<Reference> X,
          detail::InputOf<S32, detail::LayoutOf<X>, Reference> Indices, detail::DescribedLike<X> Y>
Definition definition(const Params& params, const X& x, const Indices& indices, const Y& y) {
  using namespace detail::oracle;
  detail::require(validate(params, x, indices, y));
  const detail::Indexing indexing = detail::indexing_of(params);
  require_in_range(indexing, x.shape(), indices.const_view());
  return define(y, [indexing, table = x.const_view(), places = indices.const_view()](const Position& p) {
    return Expected{widen(table[partner(indexing, table.shape(), places, p)])};
  });
}

}  // namespace reference
}  // namespace lathe
