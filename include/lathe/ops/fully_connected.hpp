#pragma once

#include <cstdint>
#include <string_view>

#include "lathe/ops/convolution.hpp"

namespace lathe {

struct FullyConnectedParams {
  Activation activation{};
};

namespace detail {

template <>
inline constexpr std::string_view operator_name<FullyConnectedParams> = "FullyConnected";

template <>
inline constexpr bool takes_precision<FullyConnectedParams> = true;

template <>
inline constexpr bool takes_residual<FullyConnectedParams> = false;

template <>
inline constexpr bool flattens_filter<FullyConnectedParams> = true;

/// Each pixel is a row, or else the window is the whole image.
LATHE_COMPACT inline Window resolve_rows(Check& check, const ConvSpec& spec, const Shape<NHWC>& input) {
  const std::int64_t depth = spec.input_channels;
  if (!check.sizes("input", input)) return {};
  if (input.c == depth) return {{.input = input.h, .output = input.h}, {.input = input.w, .output = input.w}};
  check.that(input.h * input.w * input.c == depth, "input must have ", depth,
             " channels, or as many elements an image, got ", input.c, " and ", input.h * input.w * input.c);
  return {{.input = input.h, .size = input.h}, {.input = input.w, .size = input.w}};
}

inline ConvSpec make_conv_spec(Check& /*check*/, const FullyConnectedParams& /*params*/, const Ohwi& filter,
                               const TypeInfo& /*type*/) {
  return {.name = operator_name<FullyConnectedParams>,
          .window = {},
          .input_channels = filter.h * filter.w * filter.i,
          .output_channels = filter.o,
          .quantization = {},
          .algorithm = Algorithm::direct,
          .expected_size = 1,
          .resolve = resolve_rows};
}

template <class T, class Layout, class Backend>
class FullyConnectedImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
using FullyConnectedBase =
    Convolution<T, Layout, Backend, FullyConnectedParams, FullyConnectedImpl<T, Layout, Backend>>;

template <>
struct LayerFor<FullyConnectedParams> {
  template <class T, class Layout, class Backend>
  using Class = FullyConnectedBase<T, Layout, Backend>;
};

}  // namespace detail

/// y = activation(filter x + bias), for a filter of `o` rows and K = h * w * i columns.
///
/// An input with K channels is multiplied pixel by pixel, which covers a matrix `Shape<NHWC>{1, 1, rows, K}`. Otherwise
/// each image must have K elements, and is flattened in (h, w, c) order in both layouts, as the filter is in (h, w, i).
template <ComputeType T, LayoutType Layout, BackendType Backend>
class FullyConnected : public detail::FullyConnectedBase<T, Layout, Backend> {
  using Base = detail::FullyConnectedBase<T, Layout, Backend>;

 public:
  using Base::Base;
};

}  // namespace lathe

#define LATHE_INSTANCE_fully_connected(T, L, B) \
  class lathe::detail::Convolution<T, L, B, lathe::FullyConnectedParams, lathe::detail::FullyConnectedImpl<T, L, B>>
