// A depthwise filter as the rows that `depthwise_im2col`'s patches are multiplied by. That is a change of layout, so
// every back end does it with `convert`.
#pragma once

#include <cstdint>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/convert.hpp"

namespace lathe {

struct DepthwiseWeightsReshapeParams {};

namespace detail {

LATHE_COMPACT inline Validation validate_weights_reshape(const Operand& filter, const Operand* bias,
                                                         const Operand& rows) {
  Check check("depthwise_weights_reshape");
  if (!check.input("filter", filter)) return check.result();
  const auto [n, h, w, c] = filter.shape;
  check.shape("filter", filter, {1, h, w, c});
  check.output("rows", rows, {1, 1, c, h * w + (bias != nullptr ? 1 : 0)});
  check.quantized_as("rows", rows, filter.quantization);
  check.disjoint("rows", rows, "filter", filter);
  if (bias != nullptr && check.input("bias", *bias) && check.shape("bias", *bias, {1, 1, 1, c})) {
    check.disjoint("rows", rows, "bias", *bias);
  }
  return check.result();
}

/// Writes each channel's plane of `source` into that channel's row, from `column` on.
template <class Backend, class Source, class Rows>
void planes_to_rows(Backend& backend, const Source& source, const Rows& rows, std::int64_t column) {
  if (source.empty()) return;
  const Shape<NCHW> shape = to_layout<NCHW>(source.shape());
  convert(backend, source,
          ViewOn<TypeOf<Rows>, NCHW, Backend>(Unchecked{}, rows.data({.c = column}), shape,
                                              {0, rows.strides().w, shape.w}, rows.quantization()));
}

}  // namespace detail

template <detail::ComputeDescribed Weights, detail::DescribedAs<detail::TypeOf<Weights>, NHWC> Rows>
Validation validate(const DepthwiseWeightsReshapeParams& /*params*/, const Weights& filter, const Rows& rows) {
  return detail::validate_weights_reshape(detail::describe(filter), nullptr, detail::describe(rows));
}

template <detail::ComputeDescribed Weights, detail::DescribedLike<Weights> Biases,
          detail::DescribedAs<detail::TypeOf<Weights>, NHWC> Rows>
  requires FloatType<detail::TypeOf<Weights>>
Validation validate(const DepthwiseWeightsReshapeParams& /*params*/, const Weights& filter, const Biases& bias,
                    const Rows& rows) {
  const detail::Operand last = detail::describe(bias);
  return detail::validate_weights_reshape(detail::describe(filter), &last, detail::describe(rows));
}

/// `filter` is one image of kh x kw with C M channels: `Hwio` weights in NHWC, `Oihw` ones in NCHW.
/// `rows` is {1, 1, C M, kh kw}.
template <BackendType Backend, detail::ComputeInputOn<Backend> Weights,
          detail::OutputOf<detail::TypeOf<Weights>, NHWC, Backend> Rows>
void depthwise_weights_reshape(Backend& backend, const DepthwiseWeightsReshapeParams& params, const Weights& filter,
                               Rows&& rows) {
  const auto y = std::forward<Rows>(rows).view();
  detail::require(validate(params, filter, y));
  detail::planes_to_rows(backend, filter.const_view(), y, 0);
}

/// Each row ends with its channel's bias. `bias` is one pixel with C M channels.
template <BackendType Backend, detail::ComputeInputOn<Backend> Weights, detail::InputLike<Weights, Backend> Biases,
          detail::OutputOf<detail::TypeOf<Weights>, NHWC, Backend> Rows>
  requires FloatType<detail::TypeOf<Weights>>
void depthwise_weights_reshape(Backend& backend, const DepthwiseWeightsReshapeParams& params, const Weights& filter,
                               const Biases& bias, Rows&& rows) {
  const auto y = std::forward<Rows>(rows).view();
  detail::require(validate(params, filter, bias, y));
  detail::planes_to_rows(backend, filter.const_view(), y, 0);
  detail::planes_to_rows(backend, bias.const_view(), y, y.shape().c - 1);
}

LATHE_DETAIL_EXPLAIN(depthwise_weights_reshape, DepthwiseWeightsReshapeParams);

}  // namespace lathe
