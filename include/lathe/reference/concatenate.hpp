#pragma once

#include <ranges>
#include <vector>

#include "lathe/ops/concatenate.hpp"
#include "lathe/reference/moves.hpp"

namespace lathe::reference {

/// `inputs` is a range of views or tensors.
template <std::ranges::forward_range Inputs, detail::Described Y>
  requires detail::InputLike<std::ranges::range_value_t<Inputs>, Y, Reference>
Definition definition(const ConcatenateParams& params, const Inputs& inputs, const Y& y) {
  using T = detail::TypeOf<Y>;
  detail::require(validate(params, inputs, y));
  std::vector<View<const T, detail::LayoutOf<Y>>> views;
  views.reserve(static_cast<std::size_t>(std::ranges::distance(inputs)));
  for (const auto& x : inputs) views.push_back(x.const_view());
  return detail::oracle::define(y, [views, axis = params.axis, output = detail::describe(y).quantization](Position p) {
    auto x = views.begin();
    for (; p[axis] >= x->shape()[axis]; ++x) p[axis] -= x->shape()[axis];
    return detail::oracle::selected<T>(detail::oracle::widen((*x)[p]), x->quantization(), output);
  });
}

}  // namespace lathe::reference
