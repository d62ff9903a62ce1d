#pragma once

#include "lathe/ops/pad.hpp"
#include "lathe/reference/moves.hpp"

namespace lathe::reference {

template <detail::InputOn<Reference> X, detail::DescribedLike<X> Y>
Definition definition(const PadParams& params, const X& x, const Y& y) {
  const detail::FloatScope scope;
  detail::require(validate(params, x, y));
  const auto view = x.const_view();
  const Quantization output = detail::describe(y).quantization;
  const auto constant = detail::border_constant<detail::TypeOf<X>>(params.value, output);
  return detail::oracle::define(y, [=](Position p) {
    for (const Axis axis : NHWC::order) {
      const detail::Range interior{0, view.shape()[axis]};
      p[axis] -= params.before[axis];
      if (interior.contains(p[axis])) continue;
      if (params.mode == Border::constant) return Expected{detail::oracle::widen(constant)};
      p[axis] = detail::border_source(params.mode, interior, p[axis]);
    }
    return detail::oracle::selected<detail::TypeOf<X>>(detail::oracle::widen(view[p]), view.quantization(), output);
  });
}

}  // namespace lathe::reference
