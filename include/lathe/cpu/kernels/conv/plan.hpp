// Which kernel a convolution is packed for. gemm_plan.hpp and winograd_plan.hpp then cut each call.
#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/conv/gemm_plan.hpp"
#include "lathe/cpu/kernels/conv/small_groups.hpp"
#include "lathe/cpu/kernels/conv/winograd_plan.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

enum class ConvKernel : std::uint8_t {
  gemm,
  channel_gemm,    ///< NCHW with the channels in the lanes.
  half_gemm,       ///< With F16 sums.
  streaming_gemm,  ///< On SME.
  small_groups,
  depthwise,
  half_depthwise,
  winograd,
  half_winograd,
};

struct ConvChoice {
  ConvKernel kernel;
  int tile = 1;  ///< Winograd's.
};

/// `may_transform` is false for 8-bit weights that are not `exact_by_winograd`.
template <class T, class Layout>
ConvChoice choose_conv_kernel(const ConvSpec& spec, bool may_transform = true) {
  // Too few pixels to fill a vector, as in a squeeze-and-excitation block.
  const std::int64_t pixels = spec.expected_size.h * spec.expected_size.w;
  const bool few = std::same_as<Layout, NCHW> && pixels > 0 && 2 * pixels <= simd::lanes<float>;
  if (suits_streaming(spec) && !few) return {ConvKernel::streaming_gemm};
  if constexpr (simd::has_half_sums<T>) {
    if (spec.accumulation == Accumulation::half) {
      const int tile = best_winograd_tile<T, Layout, simd::HalfDot>(spec);
      if (tile > 1) return {ConvKernel::half_winograd, tile};
      return {spec.depthwise() ? ConvKernel::half_depthwise : ConvKernel::half_gemm};
    }
  }
  if constexpr (has_winograd<T>) {
    const int tile = may_transform ? best_winograd_tile<T, Layout>(spec) : 1;
    if (tile > 1) return {ConvKernel::winograd, tile};
  }
  if (spec.depthwise()) return {ConvKernel::depthwise};
  // A product would fill few lanes with a tiny group's channels. In 8 bits merged_groups.hpp is faster still.
  // Strided windows share fewer of their loads, so there the product wins from a smaller group on.
  const std::int64_t outputs = spec.output_channels / spec.groups;
  const bool tiny_groups = FloatType<T> && std::same_as<Layout, NHWC> && spec.groups > 1 &&
                           2 * outputs <= simd::lanes<float> && spec.input_channels <= 8 * spec.groups &&
                           spec.window.dilation.h == 1 && (spec.window.stride.w == 1 || outputs <= 4);
  if constexpr (has_small_groups<T, Layout>) {
    if (SmallGroupsConv::suits(spec) && (!tiny_groups || outputs > 2)) return {ConvKernel::small_groups};
  }
  if (tiny_groups) return {ConvKernel::depthwise};
  return {few ? ConvKernel::channel_gemm : ConvKernel::gemm};
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
