#pragma once

#include <cstdint>

#include "lathe/ops/depth_to_space.hpp"
#include "lathe/reference/moves.hpp"

namespace lathe::reference {

template <detail::InputOn<Reference> X, detail::DescribedLike<X> Y>
Definition definition(const DepthToSpaceParams& params, const X& x, const Y& y) {
  detail::require(validate(params, x, y));
  const std::int64_t block = params.block;
  const std::int64_t channels = x.shape().c / (block * block);
  return detail::oracle::define_moves(x, y, [=](const Position& p) {
    const std::int64_t cell = p.h % block * block + p.w % block;
    const std::int64_t c = params.order == BlockOrder::dcr ? cell * channels + p.c : p.c * block * block + cell;
    return Position{p.n, p.h / block, p.w / block, c};
  });
}

template <detail::InputOn<Reference> X, detail::DescribedLike<X> Y>
Definition definition(const SpaceToDepthParams& params, const X& x, const Y& y) {
  detail::require(validate(params, x, y));
  const std::int64_t block = params.block;
  const std::int64_t channels = x.shape().c;
  return detail::oracle::define_moves(x, y, [=](const Position& p) {
    const bool dcr = params.order == BlockOrder::dcr;
    const std::int64_t cell = dcr ? p.c / channels : p.c % (block * block);
    const std::int64_t c = dcr ? p.c % channels : p.c / (block * block);
    return Position{p.n, p.h * block + cell / block, p.w * block + cell % block, c};
  });
}

}  // namespace lathe::reference
