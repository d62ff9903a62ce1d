#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <variant>

#include "lathe/opencl/kernels/gemm/gemm.hpp"
#include "lathe/opencl/kernels/move/gather.hpp"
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

/// All phases as the channels of one product, which reads the input once and writes whole lines of the output.
///
/// Counted with its padding, the output cell `block * stride + phase` takes the tap `phase + j * stride` from the input
/// cell `block - j`.
class WovenPhases {
 public:
  /// It takes local memory. Where the stride does not divide the filter, some weights are zeros: floats must be able to
  /// skip them in whole steps, and 8-bit types leave them to tensor cores.
  static bool suits(Runtime& runtime, const ConvSpec& spec, Element element) {
    const auto& [size, stride, padding, dilation, ceil_mode] = spec.window;
    const bool even = size.h % stride.h == 0 && size.w % stride.w == 0;
    const std::int64_t taps = ceil_div(size.h, stride.h) * ceil_div(size.w, stride.w);
    const bool bears_zeros = element == Element::q8 ? GemmShape::takes_mma(runtime, element)
                                                    : spec.input_channels % 32 == 0 && taps <= most_uneven_taps;
    return (runtime.traits().desktop() || runtime.overrides().large) && spec.groups == 1 && dilation == 1 &&
           stride != 1 && size.h >= stride.h && size.w >= stride.w && (even || bears_zeros);
  }

  template <class T>
  WovenPhases(Runtime& runtime, const ConvLayer<T>& layer)
      : gemm_(runtime, layer.spec.name, stack(layer.weights, layer.spec.window.stride), 1) {}

  void run(Runtime& runtime, LayerCall call) const {
    const auto [h, w] = call.window;
    call.window = {blocks(h), blocks(w)};
    call.weave = {.rows = h.stride,
                  .columns = w.stride,
                  .slabs = ceil_div(call.y.shape.c, slab),
                  .tall = (h.size - 1) % h.stride + 1,
                  .broad = (w.size - 1) % w.stride + 1,
                  .first_row = tap_bits(call.window.w.size, 1),
                  .first_column = tap_bits(call.window.h.size, call.window.w.size),
                  .crop = {h.before % h.stride, w.before % w.stride},
                  .size = {h.input, w.input},
                  .channels = call.y.shape.c};
    gemm_.run(runtime, call);
  }

 private:
  static constexpr std::int64_t slab = 32;

  static constexpr std::int64_t most_uneven_taps = 30;

  /// A bit for each of `count` taps that lie `step` apart.
  static std::int64_t tap_bits(std::int64_t count, std::int64_t step) {
    std::int64_t bits = 0;
    for (std::int64_t tap = 0; tap < std::min(count * step, most_uneven_taps); tap += step)
      bits |= std::int64_t{1} << tap;
    return bits;
  }

  /// The convolution that makes the blocks. `whole` slides over the output.
  static WindowAxis blocks(const WindowAxis& whole) {
    WindowAxis axis{.input = whole.output,
                    .output = ceil_div(whole.before % whole.stride + whole.input, whole.stride),
                    .size = ceil_div(whole.size, whole.stride)};
    axis.before = axis.size - 1 - whole.before / whole.stride;
    axis.after = axis.output - 1 + axis.size - axis.before - axis.input;
    return axis;
  }

  template <class T>
  static Weights<T> stack(const Weights<T>& whole, const Size2d& stride) {
    const std::int64_t slabs = ceil_div(whole.size.o, slab);
    const Size2d taps{ceil_div(whole.size.h, stride.h), ceil_div(whole.size.w, stride.w)};
    Weights<T> stacked = whole;
    stacked.size = {stride.h * stride.w * slabs * slab, taps.h, taps.w, whole.size.i};
    stacked.values = BulkArray<typename Weights<T>::Value>(static_cast<std::size_t>(stacked.size.o * stacked.depth()));
    auto* next = stacked.values.data();
    stacked.bias.clear();
    stacked.multipliers.clear();
    stacked.zero_points = {};
    for (std::int64_t o = 0; o < stacked.size.o; ++o) {
      const Size2d phase{o / slab / stride.w / slabs, o / slab % stride.w};
      // The last channel fills its slab.
      const std::int64_t source = std::min(o / slab / stride.w % slabs * slab + o % slab, whole.size.o - 1);
      stacked.bias.push_back(whole.bias[static_cast<std::size_t>(source)]);
      if constexpr (QuantizedType<T>) {
        stacked.multipliers.push_back(whole.multipliers[static_cast<std::size_t>(source)]);
        if (whole.zero_points_differ()) stacked.zero_points.push_back(whole.signed_zero_point_of(source));
      }
      for (std::int64_t k = 0; k < taps.h * taps.w; ++k) {
        const std::int64_t h = phase.h + (taps.h - 1 - k / taps.w) * stride.h;
        const std::int64_t w = phase.w + (taps.w - 1 - k % taps.w) * stride.w;
        for (std::int64_t i = 0; i < whole.size.i; ++i)
          *next++ = h < whole.size.h && w < whole.size.w ? whole.at(source, h, w, i) : 0;
      }
    }
    return stacked;
  }

  Gemm gemm_;
};

}  // namespace ocl

template <class T, class Layout>
class TransposedConv2dImpl<T, Layout, OpenCL> {
 public:
  TransposedConv2dImpl(OpenCL& backend, ConvLayer<T> layer)
      : method_(choose(ocl::runtime_of(backend), std::move(layer))) {}

  static Algorithm algorithm() { return Algorithm::direct; }

  void run(OpenCL& backend, const ConvCall<T, Layout, OpenCLMemory>& call) const {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    const ocl::LayerCall admitted = ocl::admit_call(runtime, operator_name<TransposedConv2dParams>, call);
    if (const auto* woven = std::get_if<ocl::WovenPhases>(&method_)) woven->run(runtime, admitted);
    if (const auto* phases = std::get_if<Phases<ocl::Gemm>>(&method_))
      ocl::transposed_conv2d(runtime, *phases, admitted);
  }

 private:
  using Method = std::variant<ocl::WovenPhases, Phases<ocl::Gemm>>;

  static Method choose(ocl::Runtime& runtime, ConvLayer<T> layer) {
    if (ocl::WovenPhases::suits(runtime, layer.spec, ocl::element_of<T>)) return ocl::WovenPhases(runtime, layer);
    return Phases<ocl::Gemm>(std::move(layer), [&](const ConvLayer<T>& part) {
      return ocl::Gemm(runtime, part.spec.name, part.weights, part.spec.groups);
    });
  }

  Method method_;
};

}  // namespace lathe::detail
