#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "lathe/ops/top_k.hpp"
#include "lathe/reference/tabulate.hpp"

namespace lathe {
namespace detail {
namespace oracle {

/// Calls `take(position in the outputs, position in the input)` for each element that is chosen.
template <class T, class Layout, class Take>
void for_each_top(const TopKParams& params, const View<const T, Layout>& x, const Take& take) {
  if (params.k == 0) return;
  // NaNs first, then by value, then by index.
  const auto rank = [&](const Position& p) {
    const double value = params.kind == TopK::least ? widen(x[p]) : -widen(x[p]);
    return std::tuple(!std::isnan(value), std::isnan(value) ? 0 : value, p[params.axis]);
  };
  // All are found first, so that nothing has been written if memory runs out.
  std::vector<std::pair<Position, Position>> moves;
  Shape<Layout> lines = x.shape();
  lines[params.axis] = 1;
  for_each_position(lines, [&](Position p) {
    std::vector<Position> line;
    for (Position q = p; q[params.axis] < x.shape()[params.axis]; ++q[params.axis]) line.push_back(q);
    std::ranges::sort(line, {}, rank);
    for (auto chosen = line.begin(); p[params.axis] < params.k; ++p[params.axis]) moves.emplace_back(p, *chosen++);
  });
  for (const auto& [to, from] : moves) take(to, from);
}

}  // namespace oracle

template <class T, class Layout>
struct TopKImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, const TopKParams& params, const View<const T, Layout>& x,
                  const View<T, Layout>& values, const View<S32, Layout>& indices) {
    oracle::for_each_top(params, x, [&](const Position& to, const Position& from) {
      values[to] = x[from];
      indices[to] = static_cast<std::int32_t>(from[params.axis]);
    });
  }
};

}  // namespace detail

namespace reference {

/// Of the values.
template <detail::InputOn<Reference> X, detail::DescribedLike<X> Values,
          detail::DescribedAs<S32, detail::LayoutOf<X>> Indices>
Definition definition(const TopKParams& params, const X& x, const Values& values, const Indices& indices) {
  detail::require(validate(params, x, values, indices));
  return detail::oracle::tabulate(values, [&, input = x.const_view()](const auto& y) {
    detail::oracle::for_each_top(params, input, [&](const Position& to, const Position& from) { y[to] = input[from]; });
  });
}

}  // namespace reference
}  // namespace lathe
