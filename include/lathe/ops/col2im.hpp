// A GEMM's result back to an image. That is a change of layout, so every back end does it with `convert`.
#pragma once

#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/convert.hpp"

namespace lathe {

struct Col2imParams {};

template <detail::Described Image, detail::DescribedAs<detail::TypeOf<Image>, NHWC> Columns>
Validation validate(const Col2imParams& /*params*/, const Columns& columns, const Image& image) {
  const detail::Operand x = detail::describe(columns);
  const detail::Operand y = detail::describe(image);
  detail::Check check("col2im");
  if (check.input("columns", x) && check.output("image", y, y.shape)) {
    check.shape("columns", x, {1, y.shape.n, y.shape.h * y.shape.w, y.shape.c});
  }
  check.quantized_as("image", y, x.quantization);
  check.disjoint("image", y, "columns", x);
  return check.result();
}

/// `columns` is {1, N, H W, C}; `image` tells the height and the width.
template <BackendType Backend, detail::OutputOn<Backend> Image,
          detail::InputOf<detail::TypeOf<Image>, NHWC, Backend> Columns>
void col2im(Backend& backend, const Col2imParams& params, const Columns& columns, Image&& image) {
  const auto x = columns.const_view();
  const auto y = std::forward<Image>(image).view();
  detail::require(validate(params, x, y));
  const Strides<NHWC> strides{x.strides().h, y.shape().w * x.strides().w, x.strides().w};
  convert(backend, decltype(x)(detail::Unchecked{}, x.data(), to_layout<NHWC>(y.shape()), strides, x.quantization()),
          y);
}

LATHE_DETAIL_EXPLAIN(col2im, Col2imParams);

}  // namespace lathe
