#pragma once

#include "lathe/cpu/kernels/reduce/first_best.hpp"
#include "lathe/ops/arg_reduce.hpp"

namespace lathe::detail {

template <class T, class Layout>
struct ArgReduceImpl<T, Layout, Cpu> {
  static void run(Cpu& backend, const ArgReduceParams& params, const View<const T, Layout>& x,
                  const View<S32, Layout>& indices) {
    const cpu::Launch launch(backend, "arg_reduce", 8 * static_cast<double>(x.shape().size()));
    const cpu::ArgKernel<typename T::storage> kernel{params.kind == ArgReduce::max ? 1.0F : -1.0F};
    cpu::for_each_line(launch, cpu::AxisSlices(params.axis, describe(x), describe(indices)), x.data(), indices.data(),
                       kernel);
  }
};

}  // namespace lathe::detail
