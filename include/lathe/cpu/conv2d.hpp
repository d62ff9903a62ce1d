#pragma once

#include "lathe/cpu/kernels/base/kernel_choice.hpp"
#include "lathe/cpu/kernels/conv/gemm_conv.hpp"
#include "lathe/cpu/kernels/conv/winograd.hpp"
#include "lathe/cpu/kernels/depthwise/depthwise.hpp"
#include "lathe/ops/conv2d.hpp"

namespace lathe::detail {

template <class T, class Layout>
class Conv2dImpl<T, Layout, Cpu> {
 public:
  Conv2dImpl(Cpu& /*backend*/, const ConvLayer<T>& layer) : method_(choose(layer)) {}

  Algorithm algorithm() const { return method_.algorithm(); }
  Accumulation accumulation() const { return method_.accumulation(); }
  void run(Cpu& backend, const ConvCall<T, Layout, Host>& call) const { method_.run(backend, call); }

 private:
  using Gemm = cpu::GemmConv<T, Layout>;
  using Depthwise = cpu::DepthwiseConv<T, Layout>;
  using Winograd = cpu::WinogradConv<T, Layout>;
  using HalfGemm = cpu::GemmConv<T, Layout, simd::HalfDot>;
  using HalfDepthwise = cpu::DepthwiseConv<T, Layout, simd::HalfTaps>;
  using ChannelGemm = cpu::GemmConv<T, NHWC>;
  using Usual = cpu::With<cpu::ConvMethod<Gemm, Depthwise>, std::same_as<Layout, NCHW>, ChannelGemm>;
  using Method =
      cpu::With<cpu::With<Usual, cpu::has_winograd<T>, Winograd>, simd::has_half_sums<T>, HalfGemm, HalfDepthwise>;

  LATHE_COMPACT static Method choose(const ConvLayer<T>& layer) {
    const ConvSpec& spec = layer.spec;
    // Winograd saves more than F16 sums would, and loses less.
    if constexpr (cpu::has_winograd<T>) {
      if (const int tile = cpu::best_winograd_tile<Layout>(layer); tile > 1)
        return Method::template make<Winograd>(layer, tile);
    }
    if constexpr (simd::has_half_sums<T>) {
      if (spec.accumulation == Accumulation::half && spec.depthwise())
        return Method::template make<HalfDepthwise>(layer);
      if (spec.accumulation == Accumulation::half) return Method::template make<HalfGemm>(layer);
    }
    if (spec.depthwise()) return Method::template make<Depthwise>(layer);
    // Too few pixels to fill a vector, as in a squeeze-and-excitation block: the channels go in the lanes in NCHW too.
    if constexpr (std::same_as<Layout, NCHW>) {
      const std::int64_t pixels = spec.expected_size.h * spec.expected_size.w;
      if (pixels > 0 && 2 * pixels <= simd::lanes<float>) return Method::template make<ChannelGemm>(layer);
    }
    return Method::template make<Gemm>(layer);
  }

  Method method_;
};

}  // namespace lathe::detail
