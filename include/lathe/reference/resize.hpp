#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "lathe/ops/resize.hpp"
#include "lathe/reference/moves.hpp"

namespace lathe {
namespace detail {
namespace oracle {

template <class T, class Layout>
auto bilinear(const Samplings& samplings, const View<const T, Layout>& x, const Quantization& output) {
  return [=](const Position& p) -> Expected {
    const Blend rows = samplings.h.blend(p.h);
    const Blend columns = samplings.w.blend(p.w);
    if constexpr (!FloatType<T>) {
      const auto mix = [](std::int64_t a, std::int64_t b, const Blend& blend) {
        return a + (((b - a) * blend.steps() + (1 << 14)) >> 15);
      };
      const auto across = [&](std::int64_t h) {
        return mix(128 * x[{p.n, h, columns.first, p.c}], 128 * x[{p.n, h, columns.second, p.c}], columns);
      };
      const std::int64_t value = mix(across(rows.first), across(rows.second), rows);
      if constexpr (QuantizedType<T>) {
        if (output != x.quantization()) return {widen(quantized_mean<T>(value, 128, x.quantization(), output))};
      }
      return {widen((value + 64) >> 7)};
    } else {
      double greatest = 0;
      const auto at = [&](std::int64_t h, std::int64_t w) {
        const double value = widen(x[{p.n, h, w, p.c}]);
        greatest = std::max(greatest, std::fabs(value));
        return value;
      };
      const auto mix = [](double a, double b, const Blend& blend) { return a * (1 - blend.share) + b * blend.share; };
      const auto across = [&](std::int64_t h) { return mix(at(h, columns.first), at(h, columns.second), columns); };
      const double value = mix(across(rows.first), across(rows.second), rows);
      return roughly<T>(value, 10 * u * greatest);
    }
  };
}

}  // namespace oracle

template <class T, class Layout>
struct BilinearImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, const Samplings& samplings, const View<const T, Layout>& x,
                  const View<T, Layout>& y) {
    oracle::fill(y, oracle::bilinear(samplings, x, y.quantization()));
  }
};

}  // namespace detail

namespace reference {

template <detail::InputOn<Reference> X, detail::DescribedLike<X> Y>
  requires detail::Resizable<X>
Definition definition(const ResizeParams& params, const X& x, const Y& y) {
  const detail::FloatScope scope;
  detail::require(validate(params, x, y));
  const auto samplings = detail::Samplings::of(params, detail::describe(x), detail::describe(y));
  if (params.interpolation == Interpolation::bilinear)
    return detail::oracle::define(
        y, detail::oracle::bilinear(samplings, x.const_view(), detail::describe(y).quantization));
  return detail::oracle::define_moves(x, y, [=](const Position& p) {
    return Position{p.n, samplings.h.nearest(p.h, params.rounding), samplings.w.nearest(p.w, params.rounding), p.c};
  });
}

}  // namespace reference
}  // namespace lathe
