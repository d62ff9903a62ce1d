// Transposed convolution, as a plain convolution for each phase.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "lathe/cpu/kernels/base/image.hpp"
#include "lathe/cpu/kernels/move/strided_copy.hpp"
#include "lathe/cpu/runtime/cache_budget.hpp"
#include "lathe/ops/phases.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// The output is made in cache-sized slabs. Each phase of a slab is multiplied into a dense image in scratch memory,
/// and they are then woven together. In NHWC, depthwise layers and long rows of wide float pixels go straight to their
/// places.
template <class T, class Layout, class Kernel, bool depthwise>
class TransposedConv {
  using Call = ConvCall<T, Layout, Host>;

 public:
  explicit TransposedConv(ConvLayer<T> layer)
      : depth_(layer.weights.depth()),
        phases_(std::move(layer), [](const ConvLayer<T>& part) { return Kernel(part); }) {}

  void run(Cpu& backend, const Call& call) const {
    const Size2d stride{call.window.h.stride, call.window.w.stride};
    const double terms = static_cast<double>(depth_) / static_cast<double>(stride.h * stride.w);
    const Launch launch(backend, "by phases", static_cast<double>(call.y.shape().size()) * (terms + 8));
    const Slabs slabs(call, launch.workers());

    std::int64_t most_inputs = 0;
    for (std::int64_t i = 0; i < slabs.count(); ++i)
      most_inputs = std::max(most_inputs, slabs[i].widens ? slabs[i].input.size() : 0);
    ScratchPlan shared;
    const Slab largest = slabs[0];
    const auto input = shared.add<Element>(most_inputs);
    const auto phases =
        shared.add<Element>(largest.weaves ? largest.phases.h * largest.phases.w * largest.phase.size() : 0);

    rehearse_and_run(backend, [&] {
      const KeptScratch kept(backend, shared);
      const Memory memory{kept.memory()[input], kept.memory()[phases]};
      for (std::int64_t i = 0; i < slabs.count(); ++i) {
        const Slab slab = slabs[i];
        if (slab.widens) widen(launch, slab, call.x, memory.input);
        run_phases(backend, call, slab, memory);
        if (slab.weaves) weave(launch, slab, memory.phases, output_of(call, slab));
      }
    });
  }

 private:
  using Element = typename T::storage;

  /// Some rows of one image, or some whole images.
  struct Slab {
    Size2d phases;
    Shape<Layout> phase;  ///< Where the output ends inside a step of the stride, some have a row or a column to spare.
    Shape<Layout> input;  ///< What the phases read, as wide as they are if it `widens`.
    std::int64_t image = 0, row = 0, input_row = 0;  ///< The first, `row` counted within a phase.

    /// NCHW packs patches several times as fast if a layer keeps the width, which is worth a padded copy of the input.
    bool widens = false;
    bool weaves = false;
  };

  /// A slab's scratch memory.
  struct Memory {
    Element* input = nullptr;
    Element* phases = nullptr;
  };

  class Slabs {
   public:
    Slabs(const Call& call, Workers workers)
        : height_(call.window.h), whole_{Phases<Kernel>::count(call.window), call.y.shape(), call.x.shape()} {
      Shape<Layout>& phase = whole_.phase;
      phase.h = ceil_div(phase.h, whole_.phases.h);
      phase.w = ceil_div(phase.w, whole_.phases.w);
      whole_.widens = std::same_as<Layout, NCHW> && !depthwise && phase.w > whole_.input.w;
      // Bytes cost little to weave, and their products and epilogue gain more from rows that join.
      whole_.weaves = std::same_as<Layout, NCHW> ||
                      (!depthwise && (QuantizedType<T> || phase.w < 48 || phase.c < simd::lanes<Element>));
      if (whole_.widens) whole_.input.w = phase.w;
      // The second cache of each worker, but enough pixels to pay for reading the weights.
      const std::int64_t bytes = whole_.phases.h * whole_.phases.w * phase.c * std::int64_t{sizeof(Element)};
      const std::int64_t pixels =
          workers.count * std::max<std::int64_t>(CacheBudget::second.bytes / bytes, depthwise ? 1024 : 384);
      images_ = Partition::at_most(phase.n, pixels / (phase.h * phase.w));
      rows_ = Partition::at_most(phase.h, pixels / phase.w);
    }

    std::int64_t count() const { return images_.parts() * rows_.parts(); }

    /// None has more outputs than the first.
    Slab operator[](std::int64_t i) const {
      const Range images = images_[i / rows_.parts()];
      const Range rows = rows_[i % rows_.parts()];
      const auto input_row = [&](std::int64_t output_row) {
        return std::clamp<std::int64_t>((output_row + height_.before) / height_.stride, 0, whole_.input.h - 1);
      };
      Slab slab = whole_;
      slab.image = images.begin;
      slab.row = rows.begin;
      slab.input_row = input_row(rows.begin * slab.phases.h - height_.extent() + height_.stride);
      slab.phase.n = slab.input.n = images.size();
      slab.phase.h = rows.size();
      slab.input.h = std::max<std::int64_t>(input_row(rows.end * slab.phases.h - 1) + 1 - slab.input_row, 1);
      return slab;
    }

   private:
    WindowAxis height_;
    Slab whole_;
    Partition images_, rows_;
  };

  /// Copies the slab's input, with real zeros after each row.
  static void widen(const Launch& launch, const Slab& slab, const View<const T, Layout>& x, Element* memory) {
    const Strides<Layout> to = dense_strides(slab.input);
    const auto zero = static_cast<Element>(static_cast<Bias<T>>(x.quantization().zero_point));
    StridedCopy::Loops rows;
    StridedCopy::Loops zeros;
    for (const Axis axis : Layout::order) {
      rows.push({axis == Axis::w ? x.shape().w : slab.input[axis], {x.strides()[axis], to[axis]}});
      zeros.push({slab.input[axis] - (axis == Axis::w ? x.shape().w : 0), {0, to[axis]}});
    }
    StridedCopy(rows, sizeof(Element), false).run(launch, memory, x.data({.n = slab.image, .h = slab.input_row}));
    StridedCopy(zeros, sizeof(Element), false).run(launch, memory + x.shape().w, &zero);
  }

  static View<T, Layout> output_of(const Call& call, const Slab& slab) {
    const std::int64_t top = slab.row * slab.phases.h;
    return call.y.slice(Axis::n, slab.image, slab.phase.n)
        .slice(Axis::h, top, std::min(slab.phase.h * slab.phases.h, call.y.shape().h - top));
  }

  /// Along the height and the width, `y` has some whole steps of the stride and then part of one. So it takes up to
  /// four copies.
  static void weave(const Launch& launch, const Slab& slab, const Element* memory, const View<T, Layout>& y) {
    const Strides<Layout> from = dense_strides(slab.phase);
    for (const Axes last_step : {Axes{}, Axes(Axis::h), Axes(Axis::w), Axis::h | Axis::w}) {
      StridedCopy::Loops loops;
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
          loops.push({steps, {from[axis], phases * y.strides()[axis]}});
        }
        loops.push({cells, {(axis == Axis::h ? slab.phases.w : 1) * slab.phase.size(), y.strides()[axis]}});
        empty = empty || cells == 0 || (steps == 0 && !last_step.contains(axis));
      }
      if (!empty) StridedCopy(loops, sizeof(Element), true).run(launch, y.data(corner), memory + source);
    }
  }

  /// A dense image, `offset` elements into `memory`.
  template <class Value>
  static Image<Value> image_in(Value* memory, std::int64_t offset, const Shape<Layout>& shape) {
    Image<Value> image;
    for (const Axis axis : Layout::order) image.strides[axis] = dense_strides(shape)[axis];
    image.data = memory + offset;
    image.end = image.data + shape.size();
    return image;
  }

  /// Takes cells off the ends of a window's input, or with a negative count adds them.
  static void cut(WindowAxis& axis, std::int64_t before, std::int64_t after) {
    axis.before += before;
    axis.after += after;
    axis.input -= before + after;
  }

  void run_phases(Cpu& backend, const Call& call, const Slab& slab, Memory memory) const {
    ConvArguments<T> arguments(call);
    arguments.batch = slab.phase.n;
    Image<const Element> x = arguments.x;
    x.data = x.at({.n = slab.image, .h = slab.input_row});
    if (slab.widens) x = image_in<const Element>(memory.input, 0, slab.input);
    const View<T, Layout> y = output_of(call, slab);

    for (std::int64_t i = 0; i < slab.phases.h * slab.phases.w; ++i) {
      const Size2d cell{i / slab.phases.w, i % slab.phases.w};
      Size2d size{slab.phase.h, slab.phase.w};
      if (slab.weaves) {
        arguments.y = image_in(memory.phases, i * slab.phase.size(), slab.phase);
      } else {
        if (cell.h >= y.shape().h) break;
        size = {ceil_div(y.shape().h - cell.h, slab.phases.h), ceil_div(y.shape().w - cell.w, slab.phases.w)};
        arguments.y.data = y.data({.h = cell.h, .w = cell.w});
        arguments.y.strides.h = slab.phases.h * y.strides().h;
        arguments.y.strides.w = slab.phases.w * y.strides().w;
        arguments.y.end = nullptr;
      }
      auto [kernel, window] = phases_.phase(call.window, {slab.row * slab.phases.h + cell.h, cell.w}, size);
      cut(window.h, slab.input_row, window.h.input - slab.input_row - slab.input.h);
      cut(window.w, 0, window.w.input - slab.input.w);
      // With the rows that it does not read cut off, a window of one tap can multiply the input where it lies.
      const std::int64_t above = std::clamp<std::int64_t>(-window.h.before, 0, window.h.input - 1);
      cut(window.h, above, std::clamp<std::int64_t>(-window.h.after, 0, window.h.input - above - 1));
      arguments.window = window;
      arguments.x = x;
      arguments.x.data = x.at({.h = above});
      kernel->run(backend, arguments);
    }
  }

  std::int64_t depth_;
  Phases<Kernel> phases_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
