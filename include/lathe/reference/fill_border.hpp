#pragma once

#include "lathe/ops/fill_border.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

/// Reads the interior alone, so it gives the same answer before and after the border is filled.
template <class T, class Layout>
typename T::storage bordered(Border mode, Range rows, Range columns, typename T::storage constant,
                             const View<const T, Layout>& image, const Position& p) {
  if (rows.contains(p.h) && columns.contains(p.w)) return image[p];
  if (mode == Border::constant) return constant;
  return image[{p.n, border_source(mode, rows, p.h), border_source(mode, columns, p.w), p.c}];
}

}  // namespace oracle

template <class T, class Layout>
struct FillBorderImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, const FillBorderCall<T, Layout, Host>& call) {
    for_each_position(call.image.shape(), [&](const Position& p) {
      call.image[p] = oracle::bordered(call.mode, call.rows, call.columns, call.constant, call.image.const_view(), p);
    });
  }
};

}  // namespace detail

namespace reference {

/// Of the whole image, border and interior.
template <detail::InputOn<Reference> Image>
Definition definition(const FillBorderParams& params, const Image& image) {
  const detail::FloatScope scope;
  detail::require(validate(params, image));
  const detail::Range rows{params.widths.top, image.shape().h - params.widths.bottom};
  const detail::Range columns{params.widths.left, image.shape().w - params.widths.right};
  const auto constant = detail::border_constant<detail::TypeOf<Image>>(params.value, image.quantization());
  return detail::oracle::define(image, [=, mode = params.mode, view = image.const_view()](const Position& p) {
    return Expected{detail::oracle::widen(detail::oracle::bordered(mode, rows, columns, constant, view, p))};
  });
}

}  // namespace reference
}  // namespace lathe
