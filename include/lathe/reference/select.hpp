#pragma once

#include "lathe/ops/select.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {

template <class T, class Layout>
struct detail::SelectImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, const View<const U8, Layout>& mask, const View<const T, Layout>& a,
                  const View<const T, Layout>& b, const View<T, Layout>& y) {
    for_each_position(y.shape(),
                      [&](const Position& p) { y[p] = oracle::broadcast(oracle::broadcast(mask, p) != 0 ? a : b, p); });
  }
};

namespace reference {

template <detail::InputOn<Reference> A, detail::InputOf<U8, detail::LayoutOf<A>, Reference> Mask,
          detail::InputLike<A, Reference> B, detail::DescribedLike<A> Y>
Definition definition(const SelectParams& params, const Mask& mask, const A& a, const B& b, const Y& y) {
  using namespace detail::oracle;
  detail::require(validate(params, mask, a, b, y));
  return define(y, [flags = mask.const_view(), yes = a.const_view(), no = b.const_view()](const Position& p) {
    return Expected{widen(broadcast(broadcast(flags, p) != 0 ? yes : no, p))};
  });
}

}  // namespace reference
}  // namespace lathe
