// How a normalisation's tensors are cut up. A line is the values that share their place along the axes that are not
// normalised, such as a plane of an instance norm, and is made of pixels, whatever those are in the tensor.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/core/strided_loops.hpp"
#include "lathe/cpu/kernels/norm/summing.hpp"
#include "lathe/cpu/runtime/cache_budget.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/ops/normalization.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// The shapes alone decide it, as they do the order of the sums.
struct NormPlan {
  /// The operands of each loop.
  static constexpr std::size_t input = 0, factor = 1, output = 2;
  static constexpr int most_transposed = 256;

  StridedLoops<3> images;  // The tensor is images of
  Loop<3> lines;           // evenly spaced lines.
  StridedLoops<3> runs;    // A line is runs of
  Loop<3> pixels;          // evenly spaced pixels.

  std::int64_t count;       ///< The pixels of a line.
  std::int64_t group;       ///< The neighbouring lines that share their statistics.
  bool per_pixel;           ///< Whether gamma and beta vary along a line, and not from one to the next.
  bool planar;              ///< Whether vectors run along a line. Otherwise they run across neighbouring ones.
  bool transposed = false;  ///< Whether planar lines are so short that they are turned first.
  std::int64_t joined = 1;  ///< The pixels that make one row, where few lines lie across.
  std::int64_t slab = 1;    ///< The most lines that a kernel takes at a time.
  Partition bands;          ///< Of an image's lines: each is one slab, or one group of several.
  Partition blocks;         ///< Of a run's pixels.
  Partition parts;          ///< Of a line's blocks, if a few large bands must each be shared among the workers.

  NormPlan(const NormSpec& spec, const Operand& x, const Operand& y)
      : group(spec.group_size(x.shape.c)), per_pixel(spec.factors_per_term()) {
    const Position factors = spec.factor_strides(x.order);
    // Given statistics hold for every image, so interleaved ones may as well be one.
    const bool one_image = spec.statistics == Statistics::given && x.order.back() == Axis::c;
    for (const Axis axis : x.order) {
      StridedLoops<3>& loops = spec.axes.contains(axis) || (one_image && axis == Axis::n) ? runs : images;
      loops.push({x.shape[axis], {x.strides[axis], factors[axis], y.strides[axis]}});
    }
    lines = images.pop();
    pixels = runs.pop();
    count = runs.count() * pixels.size;
    planar = steps_by(pixels, 1);
    choose_slab(spec.axes.contains(Axis::c), x.type.quantized);
    bands = Partition::at_most(lines.size, slab, group > 1 ? group : slab < 32 ? 1 : 32);
    if (!planar && !per_pixel && lines.size <= slab && steps_by(pixels, lines.size)) join_pixels();
    const std::int64_t longest = std::min(planar ? row_moments_block : column_block * joined, LineSums::most_values);
    blocks = Partition::at_most(pixels.size, longest, planar ? 64 : joined);

    const std::int64_t shares = std::min<std::int64_t>(count * bands[0].size() / 32768, 16);
    parts = {all_blocks().end, items() < 16 ? shares : 1};
  }

  std::int64_t items() const { return images.count() * bands.parts(); }
  Range all_blocks() const { return {0, runs.count() * blocks.parts()}; }

  /// Of one line.
  std::int64_t pixels_in(Range some) const {
    const auto before = [&](std::int64_t block) {
      return block / blocks.parts() * pixels.size + blocks[block % blocks.parts()].begin;
    };
    return before(some.end) - before(some.begin);
  }

 private:
  static bool steps_by(const Loop<3>& loop, std::int64_t stride) {
    return loop.strides[input] == stride && loop.strides[output] == stride;
  }

  void choose_slab(bool across_planes, bool bytes) {
    if (planar) {
      // Lines go together, so that their roots and divisions share vectors, while they stay in a near cache.
      transposed = count == pixels.size && count < simd::lanes<float> && lines.size >= 4 && group == 1;
      const std::int64_t elements = bytes || count > short_row
                                        ? CacheBudget::second.share<float>(1, 4)
                                        : std::max(CacheBudget::first.share<float>(1, 2), count * simd::lanes<float>);
      slab = transposed ? most_transposed : std::clamp<std::int64_t>(elements / count, 1, LineSums::most_lines);
      if (slab > simd::lanes<float>) slab -= slab % simd::lanes<float>;
    } else if (steps_by(lines, 1)) {
      slab = across_planes ? LineSums::most_lines / 2 : LineSums::most_lines;
    }
  }

  void join_pixels() {
    const auto narrow = [](std::int64_t columns) { return columns < 128 || columns % (4 * simd::lanes<float>) != 0; };
    while (narrow(joined * lines.size) && 2 * joined * lines.size <= LineSums::most_lines &&
           16 * joined <= pixels.size) {
      joined *= 2;
    }
  }
};

/// Rows of an input and its output.
template <class Element>
struct NormRows {
  Strided<const Element> x;
  Strided<Element> y;
  std::int64_t rows, width;
  std::int64_t x_lead = lead(x.stride), y_lead = lead(y.stride);  ///< In bytes.

  /// Asks for what follows so many elements.
  template <int count>
  LATHE_INLINE void expect(const Element* from, const Element* to) const {
    simd::expect_loads<count * sizeof(Element)>(from, x_lead);
    simd::expect_stores<count * sizeof(Element)>(to, y_lead);
  }

  /// What follows a short row in memory may not be needed for a long time, so it is the same part of a later row.
  std::int64_t lead(std::int64_t stride) const {
    constexpr std::int64_t size = sizeof(Element);
    if (stride <= width || width * size > 2 * simd::stream_lead) return simd::stream_lead;
    return later_rows<Element>(stride, width);
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
