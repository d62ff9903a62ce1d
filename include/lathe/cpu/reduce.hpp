#pragma once

#include <concepts>

#include "lathe/cpu/kernels/elementwise/convert.hpp"
#include "lathe/cpu/kernels/reduce/reduce.hpp"
#include "lathe/ops/reduce.hpp"

namespace lathe::detail {

template <class T, class Out, class Layout>
struct ReduceImpl<T, Out, Layout, Cpu> {
  using Element = typename T::storage;

  static void run(Cpu& backend, const ReduceParams& params, const View<const T, Layout>& x,
                  const View<Out, Layout>& y) {
    cpu::ReductionAxes axes;
    for (const Axis axis : Layout::order) {
      if (params.axes.contains(axis)) {
        axes.reduced.push({x.shape()[axis], {x.strides()[axis]}});
      } else {
        axes.kept.push({x.shape()[axis], {x.strides()[axis], y.strides()[axis]}});
      }
    }
    cpu::Launch launch(backend, axes.along_rows() ? "reduce_rows" : "reduce_columns",
                       cpu::reduction_work<Element>(static_cast<double>(x.shape().size())));
    const cpu::ReduceCall<Element, typename Out::storage> reduce{
        launch, axes, x.data(), y.data(), x.quantization(), y.quantization()};

    if (params.kind == Reduce::sum) return reduce.sum();
    if (params.kind == Reduce::sum_of_squares) return reduce.sum_of_squares();
    if constexpr (FloatType<T>) {
      if (params.kind == Reduce::product) return reduce.product();
    }
    if constexpr (std::same_as<T, Out>) {
      if (params.kind == Reduce::mean) return reduce.mean(axes.reduced.count());
      if (params.kind == Reduce::min) reduce.template extreme<false>();
      if (params.kind == Reduce::max) reduce.template extreme<true>();
      cpu::requantize_selected(launch, x.quantization(), y);
    }
  }
};

}  // namespace lathe::detail
