// What the normalisations share on Cpu, which is everything.
#pragma once

#include "lathe/cpu/kernels/norm/normalize.hpp"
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
  NormImpl(Cpu& /*backend*/, const NormLayer& layer) : spec_(layer.spec), packed_(layer, T{}) {}

  void run(Cpu& backend, const View<const T, Layout>& x, const View<T, Layout>& y) const {
    normalize_on(backend, spec_, packed_.weights(), x, y);
  }

 private:
  NormSpec spec_;
  cpu::PackedNormWeights packed_;
};

}  // namespace lathe::detail
