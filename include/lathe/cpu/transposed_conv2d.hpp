#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "lathe/cpu/convolution/gemm.hpp"
#include "lathe/cpu/kernels/strided_copy.hpp"
#include "lathe/ops/phases.hpp"
#include "lathe/ops/transposed_conv2d.hpp"

namespace lathe::detail {

/// The output is made in cache-sized slabs. Each phase of a slab is multiplied into a dense image in scratch memory,
/// and they are then woven together.
template <class T, class Layout>
class TransposedConv2dImpl<T, Layout, Cpu> {
  using Call = ConvCall<T, Layout, Host>;

 public:
  TransposedConv2dImpl(Cpu& /*backend*/, ConvLayer<T> layer)
      : depth_(layer.weights.depth()), phases_(std::move(layer), [](const ConvLayer<T>& part) { return Gemm(part); }) {}

  static Algorithm algorithm() { return Algorithm::direct; }

  void run(Cpu& backend, const Call& call) const {
    const Size2d stride{call.window.h.stride, call.window.w.stride};
    const double terms = static_cast<double>(depth_) / static_cast<double>(stride.h * stride.w);
    cpu::Launch launch(backend, "gemm by phases", static_cast<double>(call.y.shape().size()) * (terms + 8));
    const Slabs slabs(call, launch);

    cpu::ScratchPlan shared;
    const Slab largest = slabs.largest();
    const auto memory = shared.add<Element>(largest.phases.h * largest.phases.w * largest.phase.size());
    cpu::ScratchPlan own;
    for (std::int64_t i = 0; i < slabs.count(); ++i) {
      for_each_phase(call, slabs[i], nullptr, [&](const Gemm& gemm, const cpu::ConvArguments<T>& phase) {
        const cpu::ScratchPlan needed = gemm.scratch(launch, phase);
        if (needed.bytes() > own.bytes()) own = needed;
      });
    }
    const cpu::Scratch scratch = launch.reserve(own, shared);

    for (std::int64_t i = 0; i < slabs.count(); ++i) {
      const Slab slab = slabs[i];
      for_each_phase(call, slab, scratch[memory],
                     [&](const Gemm& gemm, const cpu::ConvArguments<T>& phase) { gemm.run(launch, phase); });
      weave(launch, slab, scratch[memory], output_of(call, slab));
    }
  }

 private:
  using Element = typename T::storage;
  using Gemm = cpu::GemmConv<T, Layout>;

  /// Some rows of one image, or some whole images.
  struct Slab {
    std::int64_t image, row;  ///< The first, the row counted within a phase.
    Size2d phases;
    Shape<Layout> phase;  ///< Where the output ends inside a step of the stride, some have a row or a column to spare.
  };

  class Slabs {
   public:
    Slabs(const Call& call, const cpu::Launch& launch)
        : whole_{0, 0, Phases<Gemm>::count(call.window), call.y.shape()} {
      Shape<Layout>& phase = whole_.phase;
      phase.h = ceil_div(phase.h, whole_.phases.h);
      phase.w = ceil_div(phase.w, whole_.phases.w);
      // Half of the second cache for each worker, but enough pixels to pay for reading the weights.
      const std::int64_t bytes = whole_.phases.h * whole_.phases.w * phase.c * std::int64_t{sizeof(Element)};
      const std::int64_t pixels = launch.workers() * std::max<std::int64_t>((1 << 18) / bytes, 384);
      images_ = cpu::Partition::at_most(phase.n, pixels / (phase.h * phase.w));
      rows_ = cpu::Partition::at_most(phase.h, pixels / phase.w);
    }

    std::int64_t count() const { return images_.parts() * rows_.parts(); }
    Slab largest() const { return (*this)[0]; }

    Slab operator[](std::int64_t i) const {
      const Range images = images_[i / rows_.parts()];
      const Range rows = rows_[i % rows_.parts()];
      Slab slab{images.begin, rows.begin, whole_.phases, whole_.phase};
      slab.phase.n = images.size();
      slab.phase.h = rows.size();
      return slab;
    }

   private:
    Slab whole_;
    cpu::Partition images_, rows_;
  };

  static View<T, Layout> output_of(const Call& call, const Slab& slab) {
    const std::int64_t top = slab.row * slab.phases.h;
    return call.y.slice(Axis::n, slab.image, slab.phase.n)
        .slice(Axis::h, top, std::min(slab.phase.h * slab.phases.h, call.y.shape().h - top));
  }

  /// Along the height and the width, `y` has some whole steps of the stride and then part of one. So it takes up to
  /// four copies.
  static void weave(const cpu::Launch& launch, const Slab& slab, const Element* memory, const View<T, Layout>& y) {
    const Strides<Layout> from = dense_strides(slab.phase);
    for (const Axes last_step : {Axes{}, Axes(Axis::h), Axes(Axis::w), Axis::h | Axis::w}) {
      cpu::StridedCopy copy(sizeof(Element), true);
      std::int64_t source = 0;
      Position corner;
      bool empty = false;
      for (const Axis axis : Layout::order) {
        const std::int64_t phases = axis == Axis::h ? slab.phases.h : axis == Axis::w ? slab.phases.w : 1;
        const std::int64_t steps = y.shape()[axis] / phases;
        const std::int64_t cells = last_step.contains(axis) ? y.shape()[axis] % phases : phases;
        if (last_step.contains(axis)) {
          source += steps * from[axis];
          corner[axis] = steps * phases;
        } else {
          copy.push(steps, from[axis], phases * y.strides()[axis]);
        }
        copy.push(cells, (axis == Axis::h ? slab.phases.w : 1) * slab.phase.size(), y.strides()[axis]);
        empty = empty || cells == 0 || (steps == 0 && !last_step.contains(axis));
      }
      if (empty) continue;
      copy.prepare();
      copy.run(launch, y.data(corner), memory + source);
    }
  }

  /// `memory` is null while the call is only planned.
  template <class Visit>
  void for_each_phase(const Call& call, const Slab& slab, Element* memory, const Visit& visit) const {
    cpu::ConvArguments<T> arguments(call);
    arguments.batch = slab.phase.n;
    const Size2d size{slab.phase.h, slab.phase.w};
    const Strides<Layout> strides = dense_strides(slab.phase);
    arguments.y.strides = {strides.n, strides.h, strides.w, strides.c};
    for (std::int64_t i = 0; i < slab.phases.h * slab.phases.w; ++i) {
      auto [gemm, window] =
          phases_.phase(call.window, {slab.row * slab.phases.h + i / slab.phases.w, i % slab.phases.w}, size);
      // With the rows that it does not read cut off, a window of one tap can multiply the input where it lies.
      const std::int64_t above = std::clamp<std::int64_t>(-window.h.before, 0, window.h.input - 1);
      window.h.before += above;
      window.h.input -= above;
      const std::int64_t below = std::clamp<std::int64_t>(-window.h.after, 0, window.h.input - 1);
      window.h.after += below;
      window.h.input -= below;
      arguments.window = window;
      arguments.x.data = call.x.data({.n = slab.image, .h = above});
      if (memory != nullptr) {
        arguments.y.data = memory + i * slab.phase.size();
        arguments.y.end = arguments.y.data + slab.phase.size();
      }
      visit(*gemm, arguments);
    }
  }

  std::int64_t depth_;
  Phases<Gemm> phases_;
};

}  // namespace lathe::detail
