#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "lathe/cpu/kernels/projection/driver.hpp"
#include "lathe/cpu/kernels/projection/per_tensor.hpp"
#include "lathe/ops/projection.hpp"

namespace lathe::detail {

template <class T>
class ProjectionImpl<T, Cpu> {
 public:
  ProjectionImpl(Cpu& /*backend*/, const ProjectionParams& params, const NarrowFilter& filter,
                 std::span<const float> bias)
      : params_(params), bias_(filter.size().outputs + simd::lanes<float>) {
    std::ranges::copy(bias, bias_.data());
    if (params.quantize_input == Quantize::per_tensor) {
      per_tensor_.emplace(filter);
    } else {
      panels_.emplace(filter);
    }
  }

  void run(Cpu& backend, const View<const T, NHWC>& x, const View<const T, NHWC>* residual,
           const View<T, NHWC>& y) const {
    const cpu::ProjectionCall<T> call{params_, bias_.data(), x, residual, y};
    if (per_tensor_) per_tensor_->run(backend, call);
    if (panels_) cpu::ProjectionDriver<T>(*panels_, call).run(backend);
  }

 private:
  ProjectionParams params_;
  cpu::Packed<float> bias_;
  std::optional<cpu::PerTensorProjection<T>> per_tensor_;
  std::optional<cpu::Panels> panels_;
};

}  // namespace lathe::detail
