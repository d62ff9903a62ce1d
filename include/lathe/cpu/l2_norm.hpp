#pragma once

#include "lathe/cpu/kernels/norm/normalization.hpp"
#include "lathe/ops/l2_norm.hpp"

namespace lathe::detail {

template <class T, class Layout>
struct L2NormImpl<T, Layout, Cpu> {
  static void run(Cpu& backend, const NormSpec& spec, const View<const T, Layout>& x, const View<T, Layout>& y) {
    normalize_on(backend, spec, cpu::NormWeights::none<T>(spec), x, y);
  }
};

}  // namespace lathe::detail
