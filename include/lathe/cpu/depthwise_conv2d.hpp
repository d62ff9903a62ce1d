#pragma once

#include "lathe/cpu/backend.hpp"
#include "lathe/cpu/convolution/depthwise.hpp"
#include "lathe/ops/depthwise_conv2d.hpp"

namespace lathe::detail {

template <class T, class Layout>
class DepthwiseConv2dImpl<T, Layout, Cpu> {
 public:
  DepthwiseConv2dImpl(Cpu& /*backend*/, const ConvLayer<T>& layer) : kernel_(layer) {}

  Algorithm algorithm() const { return Algorithm::direct; }

  void run(Cpu& backend, const ConvCall<T, Layout, Host>& call) const {
    kernel_.run(backend, cpu::ConvArguments<T>(call));
  }

 private:
  cpu::DepthwiseConv<T, Layout> kernel_;
};

}  // namespace lathe::detail
