#pragma once

#include <cmath>

#include "lathe/ops/gate.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

template <class T, class Layout>
auto gating(const Activation& activation, const View<const T, Layout>& a, const View<const T, Layout>& b) {
  return [=](const Position& p) {
    const Expected opening = roughly<F32>(widen(a[p]), 0, activation);
    const double value = opening.value * widen(b[p]);
    if (std::fabs(opening.value) >= overflow<float>) return Expected{value, infinity};
    return roughly<T>(value, opening.error * std::fabs(widen(b[p])) + u * std::fabs(value));
  };
}

}  // namespace oracle

template <class T, class Layout>
struct GateImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, const Activation& activation, const View<const T, Layout>& a,
                  const View<const T, Layout>& b, const View<T, Layout>& y) {
    oracle::fill(y, oracle::gating(activation, a, b));
  }
};

}  // namespace detail

namespace reference {

template <detail::InputOn<Reference> A, detail::InputLike<A, Reference> B, detail::DescribedLike<A> Y>
Definition definition(const GateParams& params, const A& a, const B& b, const Y& y) {
  detail::require(validate(params, a, b, y));
  return detail::oracle::define(y, detail::oracle::gating(params.activation, a.const_view(), b.const_view()));
}

}  // namespace reference
}  // namespace lathe
