#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "lathe/opencl/gather.hpp"
#include "lathe/opencl/gemm.hpp"
#include "lathe/ops/phases.hpp"
#include "lathe/ops/transposed_conv2d.hpp"

namespace lathe::detail {
namespace ocl {

/// Each phase is one launch, which writes its own cells of the output.
inline void run_phases_in_place(Runtime& runtime, const Phases<Gemm>& phases, const LayerCall& call) {
  const Size2d count = Phases<Gemm>::count(call.window);
  for (std::int64_t i = 0; i < count.h * count.w; ++i) {
    const Size2d first{i / count.w, i % count.w};
    Array y = call.y;
    const auto thin_out = [&](Axis axis, std::int64_t cell, std::int64_t step) {
      y.offset += cell * y.strides[axis];
      y.shape[axis] = ceil_div(y.shape[axis] - cell, step);
      y.strides[axis] *= y.shape[axis] == 1 ? 0 : step;
    };
    thin_out(Axis::h, first.h, count.h);
    thin_out(Axis::w, first.w, count.w);
    const auto [gemm, window] = phases.phase(call.window, first, {y.shape.h, y.shape.w});
    gemm->run(runtime, {window, call.x, y, false, y, count.h * count.w});
  }
}

/// Each phase is an NCHW image of the shape `phase` in scratch memory, and one more launch weaves them together.
inline void run_phases_apart(Runtime& runtime, const Phases<Gemm>& phases, const LayerCall& call,
                             const Shape<NHWC>& phase) {
  const Size2d count = Phases<Gemm>::count(call.window);
  const std::int64_t parts = count.h * count.w;
  const Allocation& scratch = runtime.scratch(parts * phase.size() * call.y.type.bytes);
  for (std::int64_t i = 0; i < parts; ++i) {
    const Array y = call.y.dense_in(scratch, i * phase.size(), phase);
    const auto [gemm, window] = phases.phase(call.window, {i / count.w, i % count.w}, {phase.h, phase.w});
    gemm->run(runtime, {window, call.x, y, false, y, parts});
  }
  const WeaveTerm term(count, to_layout<NCHW>(phase));
  gather(runtime, {"weave", &term}, call.y.dense_in(scratch, 0, {parts * phase.n, phase.h, phase.w, phase.c}), call.y);
}

inline void transposed_conv2d(Runtime& runtime, const Phases<Gemm>& phases, const LayerCall& call) {
  const Size2d count = Phases<Gemm>::count(call.window);
  Shape<NHWC> phase{1, ceil_div(call.y.shape.h, count.h), ceil_div(call.y.shape.w, count.w), call.y.shape.c};
  const std::int64_t images = runtime.max_scratch() / (count.h * count.w * phase.size() * call.y.type.bytes);
  // In NCHW a phase has a part of every cache line, which costs more than a pass over the output. A long sum hides
  // that, and may need the scratch memory itself.
  if (call.y.channels_last() || count.w == 1 || phases.most_taps() >= 9 || images == 0) {
    run_phases_in_place(runtime, phases, call);
    return;
  }
  const std::int64_t batch = call.y.shape.n;
  for (std::int64_t first = 0; first < batch; first += phase.n) {
    phase.n = std::min(ceil_div(batch, ceil_div(batch, images)), batch - first);
    LayerCall part = call;
    for (Array* const array : {&part.x, &part.y}) {
      array->offset += first * array->strides.n;
      array->shape.n = phase.n;
    }
    run_phases_apart(runtime, phases, part, phase);
  }
}

}  // namespace ocl

template <class T, class Layout>
class TransposedConv2dImpl<T, Layout, OpenCL> {
 public:
  TransposedConv2dImpl(OpenCL& backend, ConvLayer<T> layer)
      : phases_(std::move(layer), [&](const ConvLayer<T>& part) {
          return ocl::Gemm(ocl::runtime_of(backend), part.spec.name, part.weights, part.spec.groups);
        }) {}

  static Algorithm algorithm() { return Algorithm::direct; }

  void run(OpenCL& backend, const ConvCall<T, Layout, OpenCLMemory>& call) const {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    ocl::transposed_conv2d(runtime, phases_, ocl::admit_call(runtime, operator_name<TransposedConv2dParams>, call));
  }

 private:
  Phases<ocl::Gemm> phases_;
};

}  // namespace lathe::detail
