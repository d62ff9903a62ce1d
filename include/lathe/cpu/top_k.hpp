#pragma once

#include "lathe/cpu/kernels/reduce/top_k.hpp"
#include "lathe/ops/top_k.hpp"

namespace lathe::detail {

template <class T, class Layout>
struct TopKImpl<T, Layout, Cpu> {
  static void run(Cpu& backend, const TopKParams& params, const View<const T, Layout>& x, const View<T, Layout>& values,
                  const View<S32, Layout>& indices) {
    const auto along = [&](Axis axis) {
      return Loop<3>{x.shape()[axis], {x.strides()[axis], values.strides()[axis], indices.strides()[axis]}};
    };
    StridedLoops<3> others;
    for (const Axis axis : Layout::order) {
      if (axis != params.axis) others.push(along(axis));
    }
    const Loop<3> side = others.pop();
    const cpu::TopKCall<typename T::storage> call{{params.kind == TopK::least ? -1 : 0},
                                                  params.k,
                                                  others,
                                                  side,
                                                  along(params.axis),
                                                  x.data(),
                                                  values.data(),
                                                  indices.data()};
    call.run(backend);
  }
};

}  // namespace lathe::detail
