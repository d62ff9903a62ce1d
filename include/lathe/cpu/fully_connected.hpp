#pragma once

#include "lathe/cpu/backend.hpp"
#include "lathe/cpu/convolution/gemm.hpp"
#include "lathe/ops/fully_connected.hpp"

namespace lathe::detail {

/// There are few rows and many channels, so the channels go in the lanes whatever the layout.
template <class T, class Layout>
class FullyConnectedImpl<T, Layout, Cpu> {
 public:
  FullyConnectedImpl(Cpu& /*backend*/, const ConvLayer<T>& layer) : gemm_(layer) {}

  void run(Cpu& backend, const View<const T, Layout>& x, const View<T, Layout>& y) const {
    // To flatten an image is to convolve it with a window of its own size.
    const auto axis = [](std::int64_t input, std::int64_t output) {
      return WindowAxis{input, output, input - output + 1};
    };
    const Window window{axis(x.shape().h, y.shape().h), axis(x.shape().w, y.shape().w)};
    cpu::ConvArguments<T> call(ConvCall<T, Layout, Host>{window, x, {}, y});
    if (window.outputs() == 1) call.y.strides.w = call.y.strides.n;  // The batch makes the rows of one product.
    gemm_.run(backend, call);
  }

 private:
  cpu::GemmConv<T, NHWC> gemm_;
};

}  // namespace lathe::detail
