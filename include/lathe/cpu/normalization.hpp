// What the normalisations share on Cpu, which is everything.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "lathe/cpu/kernels/normalize.hpp"
#include "lathe/ops/normalization.hpp"

namespace lathe::detail {

template <class T, class Layout>
void normalize_on(Cpu& backend, const NormSpec& spec, const cpu::NormWeights& weights, const View<const T, Layout>& x,
                  const View<T, Layout>& y) {
  cpu::Launch launch(backend, "normalize", 8 * static_cast<double>(x.shape().size()));
  cpu::NormCall<T>(spec, weights, {spec, describe(x), describe(y)}, x.data(), y.data()).run(launch);
}

template <class T, class Layout>
class NormImpl<T, Layout, Cpu> {
 public:
  NormImpl(Cpu& /*backend*/, NormLayer layer) : layer_(in_kernel_units(std::move(layer))) {
    for (std::vector<float>* values : {&layer_.gamma, &layer_.beta, &layer_.mean}) {
      for (const float value : *values) largest_ = std::max(largest_, static_cast<double>(std::fabs(value)));
      values->resize(values->size() + simd::lanes<float>);
    }
  }

  void run(Cpu& backend, const View<const T, Layout>& x, const View<T, Layout>& y) const {
    normalize_on(backend, layer_.spec,
                 {layer_.gamma.data(), layer_.beta.data(), layer_.mean.data(), layer_.spec.epsilon, largest_}, x, y);
  }

 private:
  NormLayer layer_;
  double largest_ = 0;
};

}  // namespace lathe::detail
