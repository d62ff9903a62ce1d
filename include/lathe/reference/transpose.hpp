#pragma once

#include "lathe/ops/transpose.hpp"
#include "lathe/reference/moves.hpp"

namespace lathe::reference {

template <detail::InputOn<Reference> X, detail::DescribedLike<X> Y>
Definition definition(const TransposeParams& params, const X& x, const Y& y) {
  detail::require(validate(params, x, y));
  return detail::oracle::define_moves(x, y, [params](const Position& p) {
    Position source;
    for (const Axis axis : NHWC::order) source[params[axis]] = p[axis];
    return source;
  });
}

}  // namespace lathe::reference
