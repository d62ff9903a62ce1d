// A transposed convolution as a few plain ones.
//
// Output cells that are a multiple of the stride apart form a phase. They all meet the same taps of the filter, so a
// phase is a convolution of the input with those taps alone, with stride 1. No zero is ever stuffed in or multiplied.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "lathe/ops/convolution.hpp"

namespace lathe::detail {

/// Along one axis, the taps `first`, `first + step`, ... land in the same phase.
struct TapSets {
  std::int64_t size, step;

  std::int64_t count() const { return std::min(size, step); }
  std::int64_t length(std::int64_t first) const { return ceil_div(size - first, step); }

  /// A convolution runs through them backwards.
  std::int64_t tap(std::int64_t first, std::int64_t i) const { return first + (length(first) - 1 - i) * step; }
};

/// `Kernel` is a packed convolution.
template <class Kernel>
class Phases {
 public:
  /// `pack(ConvLayer<T>)` returns a `Kernel`.
  template <class T, class Pack>
  Phases(ConvLayer<T> layer, const Pack& pack)
      : rows_{layer.spec.window.size.h, layer.spec.tap_step().h},
        columns_{layer.spec.window.size.w, layer.spec.tap_step().w} {
    const Weights<T> whole = layer.weights;
    const Size2d stride = layer.spec.window.stride;
    const Size2d dilation = layer.spec.window.dilation;
    const Size2d spacing{rows_.step * dilation.h / stride.h, columns_.step * dilation.w / stride.w};
    const auto resize = [&](std::int64_t depth) {
      layer.weights.values = BulkArray<typename Weights<T>::Value>(static_cast<std::size_t>(whole.size.o * depth));
      return layer.weights.values.data();
    };
    const auto add = [&](std::int64_t h, std::int64_t w, std::int64_t i) {
      layer.weights.size = {whole.size.o, h, w, i};
      layer.spec.window = {{h, w}, 1, {}, spacing};
      kernels_.push_back(pack(layer));
    };
    for (std::int64_t set = 0; set < rows_.count() * columns_.count(); ++set) {
      const std::int64_t top = set / columns_.count();
      const std::int64_t left = set % columns_.count();
      const Size2d size{rows_.length(top), columns_.length(left)};
      auto* to = resize(size.h * size.w * whole.size.i);
      for (std::int64_t o = 0; o < whole.size.o; ++o) {
        for (std::int64_t k = 0; k < size.h * size.w; ++k) {
          const std::int64_t tap = rows_.tap(top, k / size.w) * whole.size.w + columns_.tap(left, k % size.w);
          const auto* const first = whole.channel(o) + tap * whole.size.i;
          to = std::copy_n(first, whole.size.i, to);
        }
      }
      add(size.h, size.w, whole.size.i);
    }
    if (rows_.count() < stride.h || columns_.count() < stride.w) {
      std::fill_n(resize(1), whole.size.o, 0);
      add(1, 1, 1);
    }
  }

  struct Phase {
    const Kernel* kernel;
    Window window;  ///< Its padding may be negative.
  };

  /// How many phases the output has. `whole` is the call's window, which slides over that output.
  static Size2d count(const Window& whole) {
    return {std::min(whole.h.stride, whole.h.input), std::min(whole.w.stride, whole.w.input)};
  }

  /// No phase has more.
  std::int64_t most_taps() const { return rows_.length(0) * columns_.length(0); }

  /// The convolution that makes `size` cells of a phase, from the output cell `first` on.
  Phase phase(const Window& whole, const Size2d& first, const Size2d& size) const {
    const auto top = first_tap(rows_, whole.h, first.h);
    const auto left = first_tap(columns_, whole.w, first.w);
    if (top && left) {
      return {&kernels_[static_cast<std::size_t>(*top * columns_.count() + *left)],
              {axis(rows_, *top, whole.h, first.h, size.h), axis(columns_, *left, whole.w, first.w, size.w)}};
    }
    // No tap lands here. One weight of zero, with nothing but padding under it, leaves the bias.
    const auto padding = [](std::int64_t input, std::int64_t output) {
      return WindowAxis{.input = input, .output = output, .before = output, .after = -input};
    };
    return {&kernels_.back(), {padding(whole.h.output, size.h), padding(whole.w.output, size.w)}};
  }

 private:
  static std::optional<std::int64_t> first_tap(const TapSets& sets, const WindowAxis& whole, std::int64_t cell) {
    for (std::int64_t tap = 0; tap < sets.count(); ++tap) {
      if ((cell + whole.before - tap * whole.dilation) % whole.stride == 0) return tap;
    }
    return {};
  }

  static WindowAxis axis(const TapSets& sets, std::int64_t first, const WindowAxis& whole, std::int64_t cell,
                         std::int64_t outputs) {
    WindowAxis part{.input = whole.output,
                    .output = outputs,
                    .size = sets.length(first),
                    .dilation = sets.step * whole.dilation / whole.stride,
                    .before = (sets.tap(first, 0) * whole.dilation - cell - whole.before) / whole.stride};
    part.after = outputs - 1 + part.extent() - part.before - part.input;
    return part;
  }

  TapSets rows_, columns_;
  std::vector<Kernel> kernels_;  // One for each pair of sets, and then one for the phases that have none.
};

/// The terms of a `Gather` that puts phases together. They are dense images of one shape, one after another.
struct WeaveTerm {
  Size2d phases;
  std::int64_t phase_size;
  Position strides;

  template <class Layout>
  WeaveTerm(const Size2d& count, const Shape<Layout>& phase) : phases(count), phase_size(phase.size()) {
    for (const Axis axis : Layout::order) strides[axis] = dense_strides(phase)[axis];
  }

  std::int64_t operator()(Axis axis, std::int64_t i) const {
    if (axis == Axis::h) return i % phases.h * phases.w * phase_size + i / phases.h * strides.h;
    if (axis == Axis::w) return i % phases.w * phase_size + i / phases.w * strides.w;
    return i * strides[axis];
  }
};

}  // namespace lathe::detail
