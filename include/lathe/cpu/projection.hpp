#pragma once

#include <algorithm>
#include <span>

#include "lathe/cpu/kernels/projection/driver.hpp"
#include "lathe/ops/projection.hpp"

namespace lathe::detail {

template <class T>
class ProjectionImpl<T, Cpu> {
 public:
  ProjectionImpl(Cpu& /*backend*/, const ProjectionParams& params, const NarrowFilter& filter,
                 std::span<const float> bias)
      : layer_{params, cpu::Panels(filter), cpu::Packed<float>(round_up(filter.size().outputs, cpu::Panels::group))} {
    std::ranges::copy(bias, layer_.bias.data());
  }

  void run(Cpu& backend, const View<const T, NHWC>& x, const View<const T, NHWC>* residual,
           const View<T, NHWC>& y) const {
    cpu::ProjectionDriver<T>(layer_, x, residual, y).run(backend);
  }

 private:
  cpu::PackedProjection layer_;
};

}  // namespace lathe::detail
