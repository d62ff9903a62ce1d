#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>

#include "lathe/ops/pool2d.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

template <class T, class Layout>
struct Pooling {
  Pool kind;
  bool count_padding;
  Window window;
  View<const T, Layout> x;
  Quantization output;

  Expected operator()(const Position& p) const {
    return kind == Pool::max ? selected<T>(maximum(p).value, x.quantization(), output) : average(p);
  }

  Expected index(const Position& p) const { return {widen(maximum(p).index)}; }

 private:
  /// Calls `visit(value, index)` for the real cells of an output's window, row by row.
  template <class Visit>
  void for_each_cell(const Position& p, const Visit& visit) const {
    const Range rows = window.h.real_taps(p.h);
    const Range columns = window.w.real_taps(p.w);
    for (std::int64_t ky = rows.begin; ky < rows.end; ++ky) {
      for (std::int64_t kx = columns.begin; kx < columns.end; ++kx) {
        const Position cell{p.n, window.h.cell(p.h, ky), window.w.cell(p.w, kx), p.c};
        visit(widen(x[cell]), cell.h * x.shape().w + cell.w);
      }
    }
  }

  Extreme maximum(const Position& p) const {
    Extreme best;
    for_each_cell(p, [&](double value, std::int64_t at) { best.add(value, at); });
    return best;
  }

  Expected average(const Position& p) const {
    const std::int64_t zero_point = x.quantization().zero_point;
    double sum = 0;
    double magnitude = 0;
    for_each_cell(p, [&](double value, std::int64_t /*index*/) {
      sum += kind == Pool::l2 ? value * value : value - widen(zero_point);
      magnitude += std::fabs(value);
    });
    const std::int64_t count =
        counted_cells(window.h, p.h, count_padding) * counted_cells(window.w, p.w, count_padding);
    if constexpr (QuantizedType<T>) {
      // A counted cell of padding holds the zero point.
      const std::int64_t stored_sum = static_cast<std::int64_t>(sum) + count * zero_point;
      return {widen(quantized_mean<T>(stored_sum, count, x.quantization(), output))};
    } else {
      if (kind == Pool::average) return roughly<T>(sum / widen(count), sum_error * magnitude / widen(count));
      const double root = std::sqrt(sum / widen(count));
      return roughly<T>(root, sum_error * root);
    }
  }
};

}  // namespace oracle

template <class T, class Layout>
struct Pool2dImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, const PoolCall<T, Layout, Host>& call) {
    const oracle::Pooling<T, Layout> pool{call.kind, call.count_padding, call.window, call.x, call.y.quantization()};
    oracle::fill(call.y, pool);
    if (call.indices) oracle::fill(*call.indices, [&](const Position& p) { return pool.index(p); });
  }
};

}  // namespace detail

namespace reference {

/// Of the pool's output, or of a max pool's indices if `y` is `S32`.
template <detail::ComputeInputOn<Reference> X, class Y>
  requires detail::DescribedLike<Y, X> || detail::DescribedAs<Y, S32, detail::LayoutOf<X>>
Definition definition(const Pool2dParams& params, const X& x, const Y& y) {
  constexpr bool indices = std::same_as<detail::TypeOf<Y>, S32>;
  const detail::Operand output = detail::describe(y);
  const detail::Operand values = detail::describe(
      Descriptor<detail::TypeOf<X>, detail::LayoutOf<X>>{output_shape(params, x.shape()), x.quantization()});
  detail::Check check("pool2d");
  const detail::Window window =
      detail::check_pool2d(check, params, detail::describe(x), indices ? values : output, indices ? &output : nullptr);
  check.enforce();
  const detail::oracle::Pooling<detail::TypeOf<X>, detail::LayoutOf<X>> pool{params.kind, params.count_padding, window,
                                                                             x.const_view(), output.quantization};
  return detail::oracle::define(y, [pool](const Position& p) { return indices ? pool.index(p) : pool(p); });
}

}  // namespace reference
}  // namespace lathe
