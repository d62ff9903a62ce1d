#pragma once

#include "lathe/cpu/kernels/move/bilinear.hpp"
#include "lathe/cpu/kernels/move/gather.hpp"
#include "lathe/ops/resize.hpp"

namespace lathe::detail {

template <class T, class Layout>
struct BilinearImpl<T, Layout, Cpu> {
  static void run(Cpu& backend, const Samplings& samplings, const View<const T, Layout>& x, const View<T, Layout>& y) {
    cpu::Bilinear<typename T::storage>(x.data(), describe(x), y.data(), describe(y)).run(backend, samplings);
  }
};

}  // namespace lathe::detail
