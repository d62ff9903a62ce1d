#pragma once

#include "lathe/ops/slice.hpp"
#include "lathe/reference/moves.hpp"

namespace lathe::reference {

template <detail::InputOn<Reference> X, detail::DescribedLike<X> Y>
Definition definition(const SliceParams& params, const X& x, const Y& y) {
  detail::require(validate(params, x, y));
  return detail::oracle::define_moves(x, y, [params, shape = x.shape()](const Position& p) {
    Position source;
    for (const Axis axis : NHWC::order)
      source[axis] = detail::cells_of(params[axis], shape[axis]).first + p[axis] * params[axis].step;
    return source;
  });
}

}  // namespace lathe::reference
