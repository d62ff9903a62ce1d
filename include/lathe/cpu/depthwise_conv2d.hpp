#pragma once

#include "lathe/cpu/kernels/base/kernel_choice.hpp"
#include "lathe/cpu/kernels/depthwise/bytes_3x3.hpp"
#include "lathe/cpu/kernels/depthwise/depthwise.hpp"
#include "lathe/ops/depthwise_conv2d.hpp"

namespace lathe::detail {

template <class T, class Layout>
class DepthwiseConv2dImpl<T, Layout, Cpu> {
 public:
  DepthwiseConv2dImpl(Cpu& /*backend*/, const ConvLayer<T>& layer) : method_(choose(layer)) {}

  Algorithm algorithm() const { return method_.algorithm(); }
  Accumulation accumulation() const { return method_.accumulation(); }
  void run(Cpu& backend, const ConvCall<T, Layout, Host>& call) const {
    method_.run(backend, cpu::ConvArguments<T>(call));
  }

 private:
  using Depthwise = cpu::DepthwiseConv<T, Layout>;
  using HalfDepthwise = cpu::HalfDepthwiseConv<T, Layout>;
  using ByDots = cpu::ByteDepthwise3x3<T>;
  using Method = cpu::With<cpu::With<cpu::ConvMethod<Depthwise>, cpu::has_byte_depthwise<T, Layout>, ByDots>,
                           simd::has_half_sums<T>, HalfDepthwise>;

  static Method choose(const ConvLayer<T>& layer) {
    if constexpr (simd::has_half_sums<T>) {
      if (layer.spec.accumulation == Accumulation::half) return Method::template make<HalfDepthwise>(layer);
    }
    if constexpr (cpu::has_byte_depthwise<T, Layout>) {
      if (ByDots::suits(layer)) return Method::template make<ByDots>(layer);
    }
    return Method::template make<Depthwise>(layer);
  }

  Method method_;
};

}  // namespace lathe::detail
