#pragma once

#include <utility>

#include "lathe/cpu/kernels/base/kernel_choice.hpp"
#include "lathe/cpu/kernels/conv/bf16.hpp"
#include "lathe/cpu/kernels/conv/gemm_conv.hpp"
#include "lathe/cpu/kernels/conv/merged_groups.hpp"
#include "lathe/cpu/kernels/conv/plan.hpp"
#include "lathe/cpu/kernels/conv/small_groups.hpp"
#include "lathe/cpu/kernels/conv/winograd.hpp"
#include "lathe/cpu/kernels/depthwise/bytes_3x3.hpp"
#include "lathe/cpu/kernels/depthwise/depthwise.hpp"
#include "lathe/ops/conv2d.hpp"

namespace lathe::detail {

template <class T, class Layout>
class Conv2dImpl<T, Layout, Cpu> {
 public:
  using Bf16 = cpu::Bf16Conv<Layout>;

  Conv2dImpl(Cpu& backend, const ConvLayer<T>& layer) : method_(choose(backend, layer)) {}

  Algorithm algorithm() const { return method_.algorithm(); }
  Accumulation accumulation() const { return method_.accumulation(); }
  Precision precision() const { return method_.precision(); }
  void run(Cpu& backend, const ConvCall<T, Layout, Host>& call) const {
    method_.run(backend, cpu::ConvArguments<T>(call));
  }

 private:
  using Gemm = cpu::GemmConv<T, Layout>;
  using Depthwise = cpu::DepthwiseConv<T, Layout>;
  using Winograd = cpu::WinogradConv<T, Layout>;
  using HalfGemm = cpu::GemmConv<T, Layout, cpu::HalfSumScheme>;
  using HalfWinograd = cpu::WinogradConv<T, Layout, cpu::HalfSumScheme>;
  using HalfDepthwise = cpu::HalfDepthwiseConv<T, Layout>;
  using ChannelGemm = cpu::GemmConv<T, NHWC>;
  using ByDots = cpu::ByteDepthwise3x3<T>;
  using Usual = cpu::With<cpu::With<cpu::ConvMethod<Gemm, Depthwise>, std::same_as<Layout, NCHW>, ChannelGemm>,
                          cpu::has_byte_depthwise<T, Layout>, ByDots>;
  using Grouped = cpu::With<Usual, cpu::has_small_groups<T, Layout>, cpu::SmallGroupsConv>;
  using InBf16 = cpu::InBf16<T>;
  using Narrow = cpu::With<cpu::With<Grouped, InBf16::exists, InBf16>, simd::has_half_sums<T>, HalfGemm, HalfWinograd,
                           HalfDepthwise>;
  using Streaming = cpu::StreamingConv<T, Layout>;
  using Method = cpu::With<cpu::With<Narrow, cpu::has_winograd<T>, Winograd>, simd::has_streaming, Streaming>;

  LATHE_COMPACT static Method choose([[maybe_unused]] const Cpu& backend, const ConvLayer<T>& layer) {
    if constexpr (InBf16::exists) {
      if (auto taken = InBf16::offer(backend, layer)) return Method::template make<InBf16>(std::move(taken));
    }
    using enum cpu::ConvKernel;
    bool exact = true;
    if constexpr (QuantizedType<T> && cpu::has_winograd<T>) exact = cpu::exact_by_winograd(layer.weights);
    [[maybe_unused]] const auto [kernel, tile] = cpu::choose_conv_kernel<T, Layout>(layer.spec, exact);
    if constexpr (simd::has_streaming) {
      if (kernel == streaming_gemm) return Method::template make<Streaming>(layer);
    }
    if constexpr (cpu::has_winograd<T>) {
      if (kernel == winograd) return Method::template make<Winograd>(layer, tile);
    }
    if constexpr (simd::has_half_sums<T>) {
      if (kernel == half_depthwise) return Method::template make<HalfDepthwise>(layer);
      if (kernel == half_winograd) return Method::template make<HalfWinograd>(layer, tile);
      if (kernel == half_gemm) return Method::template make<HalfGemm>(layer);
    }
    if constexpr (cpu::has_byte_depthwise<T, Layout>) {
      if (ByDots::suits(layer)) return Method::template make<ByDots>(layer);
    }
    if (kernel == depthwise) return Method::template make<Depthwise>(layer);
    if constexpr (cpu::has_small_groups<T, Layout>) {
      if (kernel == small_groups) return Method::template make<cpu::SmallGroupsConv>(layer);
    }
    if constexpr (QuantizedType<T> && std::same_as<Layout, NHWC>) {
      if (cpu::groups_to_merge(layer.spec) > 1) return Method::template make<Gemm>(cpu::merge_groups(layer));
    }
    if constexpr (std::same_as<Layout, NCHW>) {
      if (kernel == channel_gemm) return Method::template make<ChannelGemm>(layer);
    }
    return Method::template make<Gemm>(layer);
  }

  Method method_;
};

}  // namespace lathe::detail
