// Depthwise transposed convolution in NHWC. Each phase is a depthwise convolution that stores straight to its cells.
#pragma once

#include <cstdint>
#include <utility>

#include "lathe/cpu/kernels/depthwise/depthwise.hpp"
#include "lathe/ops/phases.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T>
class TransposedDepthwise {
 public:
  explicit TransposedDepthwise(ConvLayer<T> layer)
      : phases_(std::move(layer), [](const ConvLayer<T>& part) { return Kernel(part); }) {}

  void run(Cpu& cpu, const ConvCall<T, NHWC, Host>& call) const {
    {
      // A later phase must not be the first to find that the scratch is too small.
      const Rehearsal rehearsal(Access::attachment(cpu));
      run_phases(cpu, call);
    }
    run_phases(cpu, call);
  }

 private:
  using Kernel = DepthwiseConv<T, NHWC>;

  LATHE_COMPACT void run_phases(Cpu& cpu, const ConvCall<T, NHWC, Host>& call) const {
    const Size2d count = Phases<Kernel>::count(call.window);
    ConvArguments<T> arguments(call);
    arguments.y.strides.h *= count.h;
    arguments.y.strides.w *= count.w;
    for (std::int64_t i = 0; i < count.h * count.w; ++i) {
      const Size2d cell{i / count.w, i % count.w};
      const Size2d size{ceil_div(call.y.shape().h - cell.h, count.h), ceil_div(call.y.shape().w - cell.w, count.w)};
      const auto [kernel, window] = phases_.phase(call.window, cell, size);
      arguments.window = window;
      arguments.y.data = call.y.data({.h = cell.h, .w = cell.w});
      kernel->run(cpu, arguments);
    }
  }

  Phases<Kernel> phases_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
