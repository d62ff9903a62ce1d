#pragma once

#include <optional>
#include <utility>

#include "lathe/cpu/kernels/conv/transposed.hpp"
#include "lathe/cpu/kernels/depthwise/transposed.hpp"
#include "lathe/ops/transposed_conv2d.hpp"

namespace lathe::detail {

template <class T, class Layout>
class TransposedConv2dImpl<T, Layout, Cpu> {
 public:
  TransposedConv2dImpl(Cpu& /*backend*/, ConvLayer<T> layer) {
    if constexpr (std::same_as<Layout, NHWC>) {
      if (layer.spec.depthwise()) {
        depthwise_.emplace(std::move(layer));
        return;
      }
    }
    gemm_.emplace(std::move(layer));
  }

  void run(Cpu& backend, const ConvCall<T, Layout, Host>& call) const {
    if (gemm_) gemm_->run(backend, call);
    if constexpr (std::same_as<Layout, NHWC>) {
      if (depthwise_) depthwise_->run(backend, call);
    }
  }

 private:
  std::optional<cpu::TransposedGemm<T, Layout>> gemm_;
  std::optional<cpu::TransposedDepthwise<T>> depthwise_;
};

}  // namespace lathe::detail
