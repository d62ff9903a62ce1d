#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "lathe/ops/convolution.hpp"

namespace lathe {

/// The input cell `i` adds to the output cells `i * stride + tap * dilation - padding`.
struct TransposedConv2dParams {
  Size2d stride = 1;
  /// Cells cut from the output's sides. With `same()` the output has `input * stride` cells.
  Padding padding{};
  Size2d dilation = 1;
  /// The input has `groups * filter.i` channels, and each group makes `filter.o / groups` of the output's.
  std::int64_t groups = 1;
  /// Cells added to the output's bottom and right: fewer than the stride or the dilation. `same()` then cuts what
  /// passes `input * stride`, as ONNX Runtime does, and leaves a smaller output as it is.
  Size2d output_padding = 0;
  Activation activation{};
};

namespace detail {

template <>
inline constexpr std::string_view operator_name<TransposedConv2dParams> = "TransposedConv2d";

template <>
inline constexpr bool takes_residual<TransposedConv2dParams> = false;

LATHE_COMPACT inline Window resolve_transposed(Check& check, const ConvSpec& spec, const Shape<NHWC>& input) {
  check_channels(check, spec, input);
  return resolve_transposed_window(check, spec.window, spec.output_padding, input);
}

LATHE_COMPACT inline ConvSpec make_conv_spec(Check& check, const TransposedConv2dParams& params, const Ohwi& filter,
                                             const TypeInfo& /*type*/) {
  if (!check.within("groups", params.groups, 1)) return {};
  const ConvSpec spec{.name = operator_name<TransposedConv2dParams>,
                      .window = {{filter.h, filter.w}, params.stride, params.padding, params.dilation},
                      .groups = params.groups,
                      .input_channels = params.groups * filter.i,
                      .output_channels = filter.o,
                      .quantization = {},
                      .algorithm = Algorithm::direct,
                      .transposed = true,
                      .output_padding = params.output_padding,
                      .resolve = resolve_transposed};
  if (!check_window(check, spec.window)) return spec;
  check.that(filter.o % params.groups == 0, "groups must divide the filter's ", filter.o, " output channels, got ",
             params.groups);
  check.within("output_padding.h", params.output_padding.h, 0, std::max(params.stride.h, params.dilation.h) - 1);
  check.within("output_padding.w", params.output_padding.w, 0, std::max(params.stride.w, params.dilation.w) - 1);
  return spec;
}

template <class T, class Layout, class Backend>
class TransposedConv2dImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
using TransposedConv2dBase =
    Convolution<T, Layout, Backend, TransposedConv2dParams, TransposedConv2dImpl<T, Layout, Backend>>;

template <>
struct LayerFor<TransposedConv2dParams> {
  template <class T, class Layout, class Backend>
  using Class = TransposedConv2dBase<T, Layout, Backend>;
};

}  // namespace detail

/// A transposed convolution with packed weights. LiteRT's filters are `Ohwi`; PyTorch's and ONNX's are `Iohw`.
template <ComputeType T, LayoutType Layout, BackendType Backend>
class TransposedConv2d : public detail::TransposedConv2dBase<T, Layout, Backend> {
  using Base = detail::TransposedConv2dBase<T, Layout, Backend>;

 public:
  using Base::Base;
};

}  // namespace lathe

#define LATHE_INSTANCE_transposed_conv2d(T, L, B) \
  class lathe::detail::Convolution<T, L, B, lathe::TransposedConv2dParams, lathe::detail::TransposedConv2dImpl<T, L, B>>
