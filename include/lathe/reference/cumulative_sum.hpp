#pragma once

#include <cmath>
#include <cstdint>

#include "lathe/ops/cumulative_sum.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

/// Walks the line through `p` for `steps` elements, and calls `take(position, sum)` after it has read each.
template <class T, class Layout, class Take>
void scan(const CumulativeSumParams& params, const View<const T, Layout>& x, Position p, std::int64_t steps,
          const Take& take) {
  struct Sum {
    double value = 0, magnitude = 0;

    Expected operator()() const {
      if constexpr (FloatType<T>) {
        return roughly<T>(value, sum_error * magnitude);
      } else {
        return {value};
      }
    }
  } sum;
  for (std::int64_t step = 0; step < steps; ++step) {
    p[params.axis] = params.reverse ? x.shape()[params.axis] - 1 - step : step;
    const Sum before = sum;
    sum = {sum.value + widen(x[p]), sum.magnitude + std::fabs(widen(x[p]))};
    if constexpr (!FloatType<T>) sum.value = widen(static_cast<std::int32_t>(static_cast<std::int64_t>(sum.value)));
    take(p, params.exclusive ? before : sum);
  }
}

}  // namespace oracle

template <class T, class Layout>
struct CumulativeSumImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, const CumulativeSumParams& params, const View<const T, Layout>& x,
                  const View<T, Layout>& y) {
    Shape<Layout> lines = x.shape();
    lines[params.axis] = 1;
    for_each_position(lines, [&](const Position& first) {
      oracle::scan(params, x, first, x.shape()[params.axis],
                   [&](const Position& p, const auto& sum) { y[p] = oracle::narrow<typename T::storage>(sum.value); });
    });
  }
};

}  // namespace detail

namespace reference {

template <detail::InputOn<Reference> X, detail::DescribedLike<X> Y>
Definition definition(const CumulativeSumParams& params, const X& x, const Y& y) {
  detail::require(validate(params, x, y));
  return detail::oracle::define(y, [params, input = x.const_view()](const Position& p) {
    const std::int64_t steps = params.reverse ? input.shape()[params.axis] - p[params.axis] : p[params.axis] + 1;
    Expected result;
    detail::oracle::scan(params, input, p, steps, [&](const Position& at, const auto& sum) {
      if (at == p) result = sum();
    });
    return result;
  });
}

}  // namespace reference
}  // namespace lathe
