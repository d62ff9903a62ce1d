#pragma once

#include <optional>
#include <variant>

#include "lathe/opencl/depthwise_conv2d.hpp"
#include "lathe/opencl/kernels/gemm/gemm.hpp"
#include "lathe/opencl/kernels/gemm/winograd.hpp"
#include "lathe/opencl/kernels/window/thin_conv.hpp"
#include "lathe/ops/conv2d.hpp"

namespace lathe::detail {

template <class T, class Layout>
class Conv2dImpl<T, Layout, OpenCL> {
 public:
  Conv2dImpl(OpenCL& backend, const ConvLayer<T>& layer) : method_(choose(ocl::runtime_of(backend), layer)) {
    if constexpr (FloatType<T>) {
      const bool tensor_cores = ocl::GemmShape::takes_mma(ocl::runtime_of(backend), ocl::element_of<T>);
      if (std::holds_alternative<ocl::Gemm>(method_) && ocl::ThinConv::suits(layer.spec, tensor_cores))
        thin_.emplace(ocl::runtime_of(backend), layer.weights);
    }
  }

  void run(OpenCL& backend, const ConvCall<T, Layout, OpenCLMemory>& call) const {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    const ocl::LayerCall admitted = ocl::admit_call(runtime, operator_name<Conv2dParams>, call);
    if (thin_ && ocl::ThinConv::takes(runtime, admitted)) {
      std::get<ocl::Gemm>(method_).require_own(runtime);
      thin_->run(runtime, admitted);
    } else {
      std::visit([&](const auto& method) { method.run(runtime, admitted); }, method_);
    }
  }

  Algorithm algorithm() const {
    return std::holds_alternative<ocl::Winograd>(method_) ? Algorithm::winograd : Algorithm::direct;
  }

  Accumulation accumulation() const {
    return std::visit([](const auto& method) { return method.accumulation(); }, method_);
  }

 private:
  using Method = std::variant<ocl::Gemm, ocl::Depthwise, ocl::Winograd>;

  static Method choose(ocl::Runtime& runtime, const ConvLayer<T>& layer) {
    const ConvSpec& spec = layer.spec;
    if (spec.depthwise()) return ocl::Depthwise(runtime, layer, std::same_as<Layout, NHWC>);
    if constexpr (FloatType<T>) {
      const bool pays = ocl::Winograd::pays(runtime, spec, ocl::element_of<T>);
      if (spec.algorithm == Algorithm::winograd || (spec.algorithm == Algorithm::automatic && pays)) {
        return ocl::Winograd(runtime, spec, layer.weights);
      }
    }
    const bool channels_last =
        std::same_as<Layout, NHWC> || spec.window.size.h * spec.window.size.w >= ocl::taps_worth_packing;
    return ocl::Gemm(runtime, spec.name, layer.weights, spec.groups, {ocl::sums_halves(runtime, spec), channels_last});
  }

  Method method_;
  std::optional<ocl::ThinConv> thin_;  ///< For the calls of a `Gemm` that have many pixels.
};

}  // namespace lathe::detail
