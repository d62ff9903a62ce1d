#pragma once

#include "lathe/cpu/normalization.hpp"
#include "lathe/ops/l2_norm.hpp"

namespace lathe::detail {

template <class T, class Layout>
struct L2NormImpl<T, Layout, Cpu> {
  static void run(Cpu& backend, const NormSpec& spec, const View<const T, Layout>& x, const View<T, Layout>& y) {
    const NormUnits units(spec);
    const float gamma = NormUnits::finite(units.gain);
    const float beta = 0;
    normalize_on(backend, spec, {&gamma, &beta, nullptr, units.epsilon, units.gain}, x, y);
  }
};

}  // namespace lathe::detail
