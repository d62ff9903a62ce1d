#pragma once

#include "lathe/cpu/kernels/softmax/softmax.hpp"
#include "lathe/cpu/kernels/softmax/two_classes.hpp"
#include "lathe/ops/softmax.hpp"

namespace lathe::detail {

template <class T, class Layout>
struct SoftmaxImpl<T, Layout, Cpu> {
  template <OneOf<SoftmaxParams, LogSoftmaxParams> Params>
  static void run(Cpu& backend, const Params& params, const View<const T, Layout>& x, const View<T, Layout>& y) {
    const cpu::Launch launch(backend, SoftmaxSpec(params).name(), 24 * static_cast<double>(x.shape().size()));
    const cpu::AxisSlices lines(params.axis, describe(x), describe(y));
    if constexpr (QuantizedType<T> && std::same_as<Params, SoftmaxParams>) {
      if (cpu::TwoClassSoftmax<T>::suits(lines)) {
        const cpu::TwoClassSoftmax<T> kernel(params, x.quantization(), y.quantization());
        return cpu::for_each_line_group(launch, lines, x.data(), y.data(), kernel);
      }
    }
    const cpu::SoftmaxKernel<typename T::storage> kernel(params, x.quantization(), y.quantization());
    cpu::for_each_line_group(launch, lines, x.data(), y.data(), kernel);
  }
};

}  // namespace lathe::detail
