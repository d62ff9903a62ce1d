#pragma once

#include <memory>

#include "backends/adapters.hpp"
#include "lathe/ops/instance_norm.hpp"

namespace lathe::test {

template <class B>
void attach_instance_norm(Suite& to) {
  to.instance_norm = [](Format format, const InstanceNormParams& params, std::span<const float> gamma,
                        std::span<const float> beta, const LayerQuantization& quantization) {
    return with_format(format, [&]<class T, class L>(T, L) {
      return operator_call<T, L, B>(std::make_shared<const InstanceNorm<T, L, B>>(
          backend_of<B>(suite().devices.front()), params, gamma, beta, quantization));
    });
  };
}

}  // namespace lathe::test
