#pragma once

#include <cmath>
#include <cstdint>

#include "lathe/ops/rotary.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

template <class T>
struct Rotation {
  Pairing pairing;
  View<const T, NHWC> x;
  View<const F32, NHWC> cosines, sines;

  /// The other channel of a pair, or the same one if it is in none.
  std::int64_t partner(std::int64_t c) const {
    const std::int64_t pairs = cosines.shape().c;
    if (c >= 2 * pairs) return c;
    return pairing == Pairing::neighbours ? c ^ 1 : (c + pairs) % (2 * pairs);
  }

  Expected operator()(const Position& p) const {
    const std::int64_t other = partner(p.c);
    if (other == p.c) return {widen(x[p])};
    const Position angle{cosines.shape().n == 1 ? 0 : p.n, p.h, 0,
                         pairing == Pairing::neighbours ? p.c / 2 : p.c % cosines.shape().c};
    const double own = widen(x[p]) * widen(cosines[angle]);
    const double across = widen(x[{p.n, p.h, p.w, other}]) * widen(sines[angle]);
    return roughly<T>(other > p.c ? own - across : own + across, 2 * u * (std::fabs(own) + std::fabs(across)));
  }
};

}  // namespace oracle

template <class T>
struct RotaryImpl<T, Reference> {
  static void run(Reference& /*backend*/, Pairing pairing, const View<const T, NHWC>& x,
                  const View<const F32, NHWC>& cosines, const View<const F32, NHWC>& sines, const View<T, NHWC>& y) {
    const oracle::Rotation<T> rotation{pairing, x, cosines, sines};
    for_each_position(y.shape(), [&](const Position& p) {
      const Position other{p.n, p.h, p.w, rotation.partner(p.c)};
      if (other.c < p.c) return;
      const double second = rotation(other).value;  // Both are read before either is written.
      y[p] = oracle::narrow<typename T::storage>(rotation(p).value);
      y[other] = oracle::narrow<typename T::storage>(second);
    });
  }
};

}  // namespace detail

namespace reference {

template <detail::InputOn<Reference> X, detail::InputOf<F32, NHWC, Reference> Cosines,
          detail::InputOf<F32, NHWC, Reference> Sines, detail::DescribedLike<X> Y>
Definition definition(const RotaryParams& params, const X& x, const Cosines& cosines, const Sines& sines, const Y& y) {
  detail::require(validate(params, x, cosines, sines, y));
  return detail::oracle::define(y, detail::oracle::Rotation<detail::TypeOf<X>>{
                                       params.pairing, x.const_view(), cosines.const_view(), sines.const_view()});
}

}  // namespace reference
}  // namespace lathe
