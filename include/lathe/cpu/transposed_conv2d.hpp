#pragma once

#include <utility>

#include "lathe/cpu/kernels/base/kernel_choice.hpp"
#include "lathe/cpu/kernels/conv/gemm_conv.hpp"
#include "lathe/cpu/kernels/conv/transposed.hpp"
#include "lathe/cpu/kernels/depthwise/depthwise.hpp"
#include "lathe/ops/transposed_conv2d.hpp"

namespace lathe::detail {

template <class T, class Layout>
class TransposedConv2dImpl<T, Layout, Cpu> {
 public:
  TransposedConv2dImpl(Cpu& /*backend*/, ConvLayer<T> layer) : method_(choose(std::move(layer))) {}

  void run(Cpu& backend, const ConvCall<T, Layout, Host>& call) const { method_.run(backend, call); }

 private:
  using Gemm = cpu::TransposedConv<T, Layout, cpu::GemmConv<T, Layout>, false>;
  using Streaming = cpu::TransposedConv<T, Layout, cpu::StreamingConv<T, Layout>, false>;
  using Depthwise = cpu::TransposedConv<T, Layout, cpu::DepthwiseConv<T, Layout>, true>;
  using Method = cpu::With<cpu::ConvMethod<Gemm, Depthwise>, simd::has_streaming, Streaming>;

  static Method choose(ConvLayer<T> layer) {
    if (layer.spec.depthwise()) return Method::template make<Depthwise>(std::move(layer));
    if constexpr (simd::has_streaming) {
      if (cpu::suits_streaming(layer.spec)) return Method::template make<Streaming>(std::move(layer));
    }
    return Method::template make<Gemm>(std::move(layer));
  }

  Method method_;
};

}  // namespace lathe::detail
