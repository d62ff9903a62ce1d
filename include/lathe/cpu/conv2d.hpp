#pragma once

#include <variant>

#include "lathe/cpu/backend.hpp"
#include "lathe/cpu/convolution/depthwise.hpp"
#include "lathe/cpu/convolution/gemm.hpp"
#include "lathe/cpu/convolution/winograd.hpp"
#include "lathe/ops/conv2d.hpp"

namespace lathe::detail {

template <class T, class Layout>
class Conv2dImpl<T, Layout, Cpu> {
 public:
  Conv2dImpl(Cpu& /*backend*/, const ConvLayer<T>& layer) : kernel_(choose(layer)) {}

  Algorithm algorithm() const { return kernel_.index() == 2 ? Algorithm::winograd : Algorithm::direct; }

  void run(Cpu& backend, const ConvCall<T, Layout, Host>& call) const {
    std::visit([&](const auto& kernel) { kernel.run(backend, cpu::ConvArguments<T>(call)); }, kernel_);
  }

 private:
  using Gemm = cpu::GemmConv<T, Layout>;
  using Depthwise = cpu::DepthwiseConv<T, Layout>;
  using Winograd = cpu::WinogradConv<T, Layout>;
  using Kernel =
      std::conditional_t<FloatType<T>, std::variant<Gemm, Depthwise, Winograd>, std::variant<Gemm, Depthwise>>;

  static Kernel choose(const ConvLayer<T>& layer) {
    if (layer.spec.depthwise()) return Depthwise(layer);
    if constexpr (FloatType<T>) {
      if (const int tile = cpu::best_winograd_tile(layer.spec); tile > 1) return Winograd(layer, tile);
    }
    return Gemm(layer);
  }

  Kernel kernel_;
};

}  // namespace lathe::detail
