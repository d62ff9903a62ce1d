#pragma once

#include "lathe/cpu/backend.hpp"
#include "lathe/cpu/kernels/conv/gemm_conv.hpp"
#include "lathe/ops/fully_connected.hpp"

namespace lathe::detail {

/// There are few rows and many channels, so the channels go in the lanes whatever the layout.
template <class T, class Layout>
class FullyConnectedImpl<T, Layout, Cpu> {
 public:
  FullyConnectedImpl(Cpu& /*backend*/, const ConvLayer<T>& layer) : gemm_(layer) {}

  void run(Cpu& backend, const ConvCall<T, Layout, Host>& checked) const {
    cpu::ConvArguments<T> call(checked);
    // The batch makes the rows of one product.
    if (checked.window.outputs() == 1) call.y.strides.w = call.y.strides.n;
    gemm_.run(backend, call);
  }

 private:
  cpu::GemmConv<T, NHWC> gemm_;
};

}  // namespace lathe::detail
