#pragma once

#include <cstdint>
#include <string_view>

#include "lathe/ops/convolution.hpp"

namespace lathe {

struct DepthwiseConv2dParams {
  Size2d stride = 1;
  Padding padding{};
  Size2d dilation = 1;
  /// Output channel `c * multiplier + m` reads input channel `c`.
  std::int64_t multiplier = 1;
  Activation activation{};
  Accumulation accumulation = Accumulation::full;
};

namespace detail {

template <>
inline constexpr std::string_view operator_name<DepthwiseConv2dParams> = "DepthwiseConv2d";

LATHE_COMPACT inline ConvSpec make_conv_spec(Check& check, const DepthwiseConv2dParams& params, const Ohwi& filter,
                                             const TypeInfo& /*type*/) {
  if (!check.within("multiplier", params.multiplier, 1)) return {};
  const ConvSpec spec{.name = operator_name<DepthwiseConv2dParams>,
                      .window = {{filter.h, filter.w}, params.stride, params.padding, params.dilation},
                      .groups = filter.o / params.multiplier,
                      .input_channels = filter.o / params.multiplier,
                      .output_channels = filter.o,
                      .quantization = {},
                      .algorithm = Algorithm::direct};
  check_window(check, spec.window);
  check.that(filter.i == 1, "the filter must have i = 1 and o = channels * multiplier, got i = ", filter.i);
  check.that(filter.o % params.multiplier == 0, "multiplier must divide the filter's ", filter.o,
             " output channels, got ", params.multiplier);
  return spec;
}

template <class T, class Layout, class Backend>
class DepthwiseConv2dImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
using DepthwiseConv2dBase =
    Convolution<T, Layout, Backend, DepthwiseConv2dParams, DepthwiseConv2dImpl<T, Layout, Backend>>;

template <>
struct LayerFor<DepthwiseConv2dParams> {
  template <class T, class Layout, class Backend>
  using Class = DepthwiseConv2dBase<T, Layout, Backend>;
};

}  // namespace detail

/// A convolution in which each output channel reads one input channel. It is built and called as `Conv2d` is.
template <ComputeType T, LayoutType Layout, BackendType Backend>
class DepthwiseConv2d : public detail::DepthwiseConv2dBase<T, Layout, Backend> {
  using Base = detail::DepthwiseConv2dBase<T, Layout, Backend>;

 public:
  using Base::Base;
};

}  // namespace lathe

#define LATHE_INSTANCE_depthwise_conv2d(T, L, B) \
  class lathe::detail::Convolution<T, L, B, lathe::DepthwiseConv2dParams, lathe::detail::DepthwiseConv2dImpl<T, L, B>>
