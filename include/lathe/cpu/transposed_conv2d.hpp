#pragma once

#include <optional>
#include <utility>

#include "lathe/cpu/kernels/conv/gemm_conv.hpp"
#include "lathe/cpu/kernels/conv/transposed.hpp"
#include "lathe/cpu/kernels/depthwise/depthwise.hpp"
#include "lathe/ops/transposed_conv2d.hpp"

namespace lathe::detail {

template <class T, class Layout>
class TransposedConv2dImpl<T, Layout, Cpu> {
 public:
  TransposedConv2dImpl(Cpu& /*backend*/, ConvLayer<T> layer) {
    if (layer.spec.depthwise()) {
      depthwise_.emplace(std::move(layer));
    } else {
      gemm_.emplace(std::move(layer));
    }
  }

  void run(Cpu& backend, const ConvCall<T, Layout, Host>& call) const {
    if (gemm_) gemm_->run(backend, call);
    if (depthwise_) depthwise_->run(backend, call);
  }

 private:
  std::optional<cpu::TransposedConv<T, Layout, cpu::GemmConv<T, Layout>, false>> gemm_;
  std::optional<cpu::TransposedConv<T, Layout, cpu::DepthwiseConv<T, Layout>, true>> depthwise_;
};

}  // namespace lathe::detail
