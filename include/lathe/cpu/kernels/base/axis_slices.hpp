// Operators that work on each line along one axis, such as softmax, as calls of a kernel on vectors.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/core/strided_loops.hpp"
#include "lathe/cpu/kernels/base/transpose.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// A sequence of vectors of 32-bit lanes: neighbouring lines with a lane each, or one line that fills all the lanes.
template <class In, class Out>
struct LineBundle {
  static constexpr int lanes = simd::lanes<float>;

  Strided<const In> x;
  Strided<Out> y;
  std::int64_t steps;
  int width;       ///< The lanes in use, but for the last step.
  int last_width;  ///< The lanes in use in the last step.
  bool single;     ///< Whether all lanes belong to one line.

  LATHE_INLINE int width_at(std::int64_t step) const { return step + 1 < steps ? width : last_width; }

  /// Lanes that are not in use come from `filler`.
  LATHE_INLINE simd::Floats load(std::int64_t step, simd::Floats filler) const {
    const int count = width_at(step);
    if (count == lanes) [[likely]] {
      return simd::load<float>(x[step]);
    }
    return xsimd::select(in_use(count), simd::load<float>(x[step], count), filler);
  }

  template <class Lane>
  LATHE_INLINE void store(std::int64_t step, simd::Vec<Lane> v) const {
    const int count = width_at(step);
    if (count == lanes) return simd::store(y[step], v);
    simd::store(y[step], v, count);
  }

  /// Gives each lane the result of its whole line.
  template <class Lane, class Combine>
  LATHE_INLINE simd::Vec<Lane> spread(simd::Vec<Lane> v, const Combine& combine) const {
    return single ? simd::Vec<Lane>(simd::fold_lanes(v, combine)) : v;
  }

  LATHE_INLINE static auto in_use(int count) { return simd::iota<float>() < simd::Floats(static_cast<float>(count)); }
};

/// The lines of an input and an output. The output's have the input's length, or the length 1.
struct AxisSlices {
  /// How many are taken at a time.
  static constexpr int group = 64;

  StridedLoops<2> others;
  Loop<2> side;  ///< From one line of a group to the next.
  Loop<2> line;
  std::int64_t output_length = 1;
  bool contiguous = false;

  LATHE_COMPACT AxisSlices(Axis axis, const Operand& x, const Operand& y)
      : line{x.shape[axis], {x.strides[axis], y.strides[axis]}}, output_length(y.shape[axis]) {
    for (const Axis other : x.order) {
      if (other != axis) others.push({x.shape[other], {x.strides[other], y.strides[other]}});
    }
    contiguous = line.size > 1 && line.strides[0] == 1 && (output_length == 1 || line.strides[1] == 1);
    const Loop<2> next = others.innermost();
    side = others.pop_if(contiguous || (next.strides[0] == 1 && next.strides[1] == 1));
  }

  /// Of the side, in multiples of what a kernel takes at a time: `rows` along the lines, or `columns` across them.
  LATHE_COMPACT Partition groups(Workers workers, int rows, int columns, int shortest) const {
    return split_axis(workers, others.count(), side.size, group, contiguous && line.size >= shortest ? rows : columns);
  }
};

/// Covers the lines with calls of `kernel.along(x, y, count, length)`, where each row is a line and fills a vector, and
/// of `kernel.across(x, y, count, length)`, where each column is. Each task has a copy of the kernel to itself.
template <class In, class Out, class Kernel>
void for_each_line_group(const Launch& launch, const AxisSlices& lines, const In* x, Out* y, const Kernel& original) {
  const Partition groups = lines.groups(launch.workers(), Kernel::rows, Kernel::columns, Kernel::shortest);
  run_ranges(launch, lines.others.count() * groups.parts(), [&](Range items, Scratch /*scratch*/) {
    const Loop<2>& line = lines.line;
    const Loop<2>& side = lines.side;
    Kernel kernel = original;
    for (std::int64_t item = items.begin; item < items.end; ++item) {
      const Range part = groups[item % groups.parts()];
      const auto first = lines.others[item / groups.parts()];
      const Strided<const In> from{x + first[0] + part.begin * side.strides[0], side.strides[0]};
      const Strided<Out> to{y + first[1] + part.begin * side.strides[1], side.strides[1]};
      if (!lines.contiguous) {
        kernel.across({from.data, line.strides[0]}, {to.data, line.strides[1]}, part.size(), line.size);
      } else if (line.size < (side.size >= 4 ? Kernel::shortest : simd::lanes<float>)) {
        Buffer<In, Kernel::shortest * AxisSlices::group> before;
        Buffer<Out, Kernel::shortest * AxisSlices::group> after;
        transpose_matrix<In>({before.data(), AxisSlices::group}, from, part.size(), line.size);
        kernel.across({before.data(), AxisSlices::group}, {after.data(), AxisSlices::group}, part.size(), line.size);
        transpose_matrix(to, {after.data(), AxisSlices::group}, lines.output_length, part.size());
      } else if constexpr (requires { kernel.along(from, to, 1, 1); }) {
        kernel.along(from, to, part.size(), line.size);
      }
    }
  });
}

/// Cuts groups of lines into bundles.
template <class In, class Out, class Kernel>
struct InBundles {
  using Bundle = LineBundle<In, Out>;
  static constexpr int lanes = Bundle::lanes;
  /// How many lines it takes at a time, either way.
  static constexpr int rows = 1, columns = lanes;
  /// Shorter rows would spend more time on combining their lanes than a transpose takes.
  static constexpr int shortest = 48;

  const Kernel* kernel;

  void along(Strided<const In> x, Strided<Out> y, std::int64_t count, std::int64_t length) const {
    const std::int64_t steps = ceil_div(length, lanes);
    const auto last = static_cast<int>(length - (steps - 1) * lanes);
    for (std::int64_t i = 0; i < count; ++i) (*kernel)(Bundle{{x[i], lanes}, {y[i], lanes}, steps, lanes, last, true});
  }

  void across(Strided<const In> x, Strided<Out> y, std::int64_t count, std::int64_t length) const {
    std::int64_t i = 0;
    for (; i + 4 * lanes <= count; i += 4 * lanes) kernel->four_vectors(x.from(0, i), y.from(0, i), length);
    for (; i < count; i += lanes) {
      const auto width = static_cast<int>(std::min<std::int64_t>(count - i, lanes));
      (*kernel)(Bundle{x.from(0, i), y.from(0, i), length, width, width, false});
    }
  }
};

/// Covers the lines with calls of `kernel(LineBundle)`, and of `kernel.four_vectors(x, y, length)` for as many columns.
template <class In, class Out, class Kernel>
void for_each_line(const Launch& launch, const AxisSlices& lines, const In* x, Out* y, const Kernel& kernel) {
  for_each_line_group(launch, lines, x, y, InBundles<In, Out, Kernel>{&kernel});
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
