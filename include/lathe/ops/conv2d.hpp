#pragma once

#include <cstdint>
#include <string_view>

#include "lathe/ops/convolution.hpp"

namespace lathe {

struct Conv2dParams {
  Size2d stride = 1;
  Padding padding{};
  Size2d dilation = 1;
  /// The input has `groups * filter.i` channels, and each group makes `filter.o / groups` of the output's.
  std::int64_t groups = 1;
  Activation activation{};
  Algorithm algorithm = Algorithm::automatic;
  /// The input's likely height and width, or 0. It guides the choice of algorithm; other sizes stay correct.
  Size2d expected_size = 0;
  Accumulation accumulation = Accumulation::full;
};

namespace detail {

template <>
inline constexpr std::string_view operator_name<Conv2dParams> = "Conv2d";

template <>
inline constexpr bool takes_precision<Conv2dParams> = true;

LATHE_COMPACT inline ConvSpec make_conv_spec(Check& check, const Conv2dParams& params, const Ohwi& filter,
                                             const TypeInfo& type) {
  if (!check.within("groups", params.groups, 1)) return {};
  const ConvSpec spec{.name = operator_name<Conv2dParams>,
                      .window = {{filter.h, filter.w}, params.stride, params.padding, params.dilation},
                      .groups = params.groups,
                      .input_channels = params.groups * filter.i,
                      .output_channels = filter.o,
                      .quantization = {},
                      .algorithm = params.algorithm,
                      .expected_size = params.expected_size};
  check_window(check, spec.window);
  check.that(filter.o % params.groups == 0, "groups must divide the filter's ", filter.o, " output channels, got ",
             params.groups);
  check.enumerator("algorithm", params.algorithm, Algorithm::winograd);
  check.that(params.algorithm != Algorithm::winograd || (type.floating && spec.suits_winograd()),
             "algorithm winograd needs floats, a 3x3 or 5x5 filter, stride 1, dilation 1 and 1 group, got ", type.name,
             ", ", spec.window.size, ", ", params.stride, ", ", params.dilation, " and ", params.groups);
  if (params.expected_size != 0) check_positive(check, "expected_size", params.expected_size);
  return spec;
}

template <class T, class Layout, class Backend>
class Conv2dImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
using Conv2dBase = Convolution<T, Layout, Backend, Conv2dParams, Conv2dImpl<T, Layout, Backend>>;

template <>
struct LayerFor<Conv2dParams> {
  template <class T, class Layout, class Backend>
  using Class = Conv2dBase<T, Layout, Backend>;
};

}  // namespace detail

/// A convolution with packed weights: immutable, and usable at any batch, height and width.
template <ComputeType T, LayoutType Layout, BackendType Backend>
class Conv2d : public detail::Conv2dBase<T, Layout, Backend> {
  using Base = detail::Conv2dBase<T, Layout, Backend>;

 public:
  using Base::Base;
};

}  // namespace lathe

#define LATHE_INSTANCE_conv2d(T, L, B) \
  class lathe::detail::Convolution<T, L, B, lathe::Conv2dParams, lathe::detail::Conv2dImpl<T, L, B>>
