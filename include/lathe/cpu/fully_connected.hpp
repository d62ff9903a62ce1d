#pragma once

#include <utility>

#include "lathe/cpu/kernels/conv/bf16.hpp"
#include "lathe/ops/fully_connected.hpp"

namespace lathe::detail {

/// There are few rows and many channels, so the channels go in the lanes whatever the layout.
template <class T, class Layout>
class FullyConnectedImpl<T, Layout, Cpu> {
 public:
  using Bf16 = cpu::Bf16Conv<NHWC>;

  FullyConnectedImpl(Cpu& backend, const ConvLayer<T>& layer) : method_(choose(backend, layer)) {}

  Precision precision() const { return method_.precision(); }

  void run(Cpu& backend, const ConvCall<T, Layout, Host>& checked) const {
    cpu::ConvArguments<T> call(checked);
    // The batch makes the rows of one product.
    if (checked.window.outputs() == 1) call.y.strides.w = call.y.strides.n;
    method_.run(backend, call);
  }

 private:
  using Gemm = cpu::GemmConv<T, NHWC>;
  using InBf16 = cpu::InBf16<T>;
  using Streaming = cpu::StreamingConv<T, NHWC>;
  using Method = cpu::With<cpu::With<cpu::ConvMethod<Gemm>, InBf16::exists, InBf16>, simd::has_streaming, Streaming>;

  static Method choose([[maybe_unused]] const Cpu& backend, const ConvLayer<T>& layer) {
    if constexpr (InBf16::exists) {
      if (auto taken = InBf16::offer(backend, layer)) return Method::template make<InBf16>(std::move(taken));
    }
    if constexpr (simd::has_streaming) {
      if (cpu::suits_streaming(layer.spec)) return Method::template make<Streaming>(layer);
    }
    return Method::template make<Gemm>(layer);
  }

  Method method_;
};

}  // namespace lathe::detail
