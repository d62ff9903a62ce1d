#pragma once

#include <utility>

#include "lathe/cpu/kernels/normalize.hpp"
#include "lathe/ops/instance_norm.hpp"

namespace lathe::detail {

template <class T, class Layout>
class InstanceNormImpl<T, Layout, Cpu> {
 public:
  InstanceNormImpl(Cpu& /*backend*/, InstanceNormLayer layer) : layer_(std::move(layer)) {}

  void run(Cpu& backend, const View<const T, Layout>& x, const View<T, Layout>& y) const {
    cpu::Launch launch(backend, "instance_norm", 8 * static_cast<double>(x.shape().size()));
    cpu::InstanceNormCall<T>(layer_, x, y).run(launch);
  }

 private:
  InstanceNormLayer layer_;
};

}  // namespace lathe::detail
