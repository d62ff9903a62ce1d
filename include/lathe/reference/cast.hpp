#pragma once

#include <algorithm>
#include <cmath>

#include "lathe/ops/cast.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

template <class To, class From, class Layout>
auto casting(const View<const From, Layout>& x) {
  return [=](const Position& p) -> Expected {
    const double value = widen(x[p]);
    if constexpr (FloatType<To>) {
      return exactly<To>(value);
    } else if constexpr (FloatType<From>) {
      return {std::isnan(value)
                  ? 0
                  : std::clamp<double>(std::trunc(value), stored_range<To>.lower, stored_range<To>.upper)};
    } else {
      return {widen(static_cast<typename To::storage>(x[p]))};
    }
  };
}

}  // namespace oracle

template <class From, class To, class Layout>
struct CastImpl<From, To, Layout, Reference> {
  static void run(Reference& /*backend*/, const View<const From, Layout>& x, const View<To, Layout>& y) {
    oracle::fill(y, oracle::casting<To>(x));
  }
};

}  // namespace detail

namespace reference {

template <detail::InputOn<Reference> X, detail::Described Y>
Definition definition(const CastParams& params, const X& x, const Y& y) {
  detail::require(validate(params, x, y));
  return detail::oracle::define(y, detail::oracle::casting<detail::TypeOf<Y>>(x.const_view()));
}

}  // namespace reference
}  // namespace lathe
