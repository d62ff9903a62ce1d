#pragma once

#include "lathe/ops/compare.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

inline bool holds(Compare kind, double a, double b) {
  switch (kind) {
    case Compare::equal: return a == b;
    case Compare::not_equal: return a != b;
    case Compare::less: return a < b;
    case Compare::less_equal: return a <= b;
    case Compare::greater: return a > b;
    case Compare::greater_equal: break;
  }
  return a >= b;
}

template <class T, class Layout>
auto comparison(Compare kind, const View<const T, Layout>& a, const View<const T, Layout>& b) {
  return [=](const Position& p) {
    const auto real = [&](const View<const T, Layout>& x) {
      if constexpr (QuantizedType<T>) return widen(dequantize(broadcast(x, p), x.quantization()));
      return widen(broadcast(x, p));
    };
    return Expected{holds(kind, real(a), real(b)) ? 1.0 : 0.0};
  };
}

}  // namespace oracle

template <class T, class Layout>
struct CompareImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, Compare kind, const View<const T, Layout>& a, const View<const T, Layout>& b,
                  const View<U8, Layout>& mask) {
    oracle::fill(mask, oracle::comparison(kind, a, b));
  }
};

}  // namespace detail

namespace reference {

template <detail::InputOn<Reference> A, detail::InputLike<A, Reference> B,
          detail::DescribedAs<U8, detail::LayoutOf<A>> Mask>
Definition definition(const CompareParams& params, const A& a, const B& b, const Mask& mask) {
  detail::require(validate(params, a, b, mask));
  return detail::oracle::define(mask, detail::oracle::comparison(params.kind, a.const_view(), b.const_view()));
}

}  // namespace reference
}  // namespace lathe
