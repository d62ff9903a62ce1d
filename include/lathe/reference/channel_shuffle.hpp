#pragma once

#include "lathe/ops/channel_shuffle.hpp"
#include "lathe/reference/moves.hpp"

namespace lathe::reference {

template <detail::InputOn<Reference> X, detail::DescribedLike<X> Y>
Definition definition(const ChannelShuffleParams& params, const X& x, const Y& y) {
  detail::require(validate(params, x, y));
  const std::int64_t group_size = x.shape().c / params.groups;
  return detail::oracle::define_moves(x, y, [=](const Position& p) {
    return Position{p.n, p.h, p.w, p.c % params.groups * group_size + p.c / params.groups};
  });
}

}  // namespace lathe::reference
