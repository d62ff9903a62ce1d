#pragma once

#include "lathe/ops/tile.hpp"
#include "lathe/reference/moves.hpp"

namespace lathe::reference {

template <detail::InputOn<Reference> X, detail::DescribedLike<X> Y>
Definition definition(const TileParams& params, const X& x, const Y& y) {
  detail::require(validate(params, x, y));
  return detail::oracle::define_moves(x, y, [shape = x.shape()](const Position& p) {
    Position source;
    for (const Axis axis : NHWC::order) source[axis] = p[axis] % shape[axis];
    return source;
  });
}

}  // namespace lathe::reference
