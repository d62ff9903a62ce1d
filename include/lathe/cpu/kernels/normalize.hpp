// Any normalisation of strided views: a band of lines is measured, and then written while it is in the cache.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "lathe/cpu/kernels/norm_output.hpp"
#include "lathe/cpu/kernels/norm_plan.hpp"
#include "lathe/cpu/kernels/transpose.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T>
class NormCall {
 public:
  using Element = typename T::storage;

  NormCall(const NormSpec& spec, const NormWeights& weights, const NormPlan& plan, const Element* x, Element* y)
      : plan_(plan),
        weights_(weights),
        statistics_(spec.statistics),
        zero_(static_cast<float>(spec.quantization.input.zero_point)),
        writer_{spec.activation,
                {spec.activation.lower(), spec.activation.upper()},
                spec.activation != Activation::none(),
                spec.quantization.output.zero_point,
                weights.fixed},
        x_(x),
        y_(y) {
    if constexpr (QuantizedType<T>) {
      const auto [lower, upper] = stored_bounds<T>(spec.activation, spec.quantization.output);
      writer_.bounds = {static_cast<float>(lower - writer_.zero_point), static_cast<float>(upper - writer_.zero_point)};
      // Stores saturate, so only a result beyond 32 bits needs a clamp. A normalised value is at most sqrt(terms).
      const double reach = measures() ? std::sqrt(static_cast<double>(plan.count * plan.group)) : 1024;
      writer_.clamps = writer_.clamps || weights.largest * (reach + 1) > 0x1p29;
    }
  }

  void run(Launch& launch) const {
    if (plan_.parts.parts() > 1) return run_in_parts(launch);
    run_ranges(launch, plan_.items(), [&](Range items, Scratch /*scratch*/) {
      Workspace work;
      for (std::int64_t item = items.begin; item < items.end; ++item) run_whole(work, band(item));
    });
  }

 private:
  static constexpr int lanes = simd::lanes<float>;
  static constexpr std::size_t input = NormPlan::input, factor = NormPlan::factor, output = NormPlan::output;

  struct Workspace {
    LineSums sums;
    AffineTable table;
  };

  /// Some lines of one image, and where the first starts in each operand.
  struct Lines {
    Nest<3>::Offsets first;
    std::int64_t count;
  };

  /// Some pixels of some lines. The stride is that of the lines if it is planar, and else that of the pixels.
  struct Block {
    Strided<const Element> x;
    Strided<Element> y;
    std::int64_t lines, pixels;
    bool planar;
    Factors factors;  ///< Along the pixels.
  };

  bool measures() const { return statistics_ != Statistics::given; }

  static Nest<3>::Offsets moved(Nest<3>::Offsets offsets, const Loop<3>& loop, std::int64_t steps) {
    for (std::size_t i = 0; i < offsets.size(); ++i) offsets[i] += steps * loop.strides[i];
    return offsets;
  }

  Lines band(std::int64_t item) const {
    const Range lines = plan_.bands[item % plan_.bands.parts()];
    return {moved(plan_.images[item / plan_.bands.parts()], plan_.lines, lines.begin), lines.size()};
  }

  /// The lines of a band from `first` on, as many as a kernel takes.
  Lines slab(const Lines& all, std::int64_t first) const {
    return {moved(all.first, plan_.lines, first), std::min(all.count - first, plan_.slab)};
  }

  Block block(const Lines& lines, std::int64_t index) const {
    const Range pixels = plan_.blocks[index % plan_.blocks.parts()];
    const auto first = moved(plan_.runs[index / plan_.blocks.parts()], plan_.pixels, pixels.begin);
    const Loop<3>& rows = plan_.planar ? plan_.lines : plan_.pixels;
    return {{x_ + lines.first[input] + first[input], rows.strides[input]},
            {y_ + lines.first[output] + first[output], rows.strides[output]},
            lines.count,
            pixels.size(),
            plan_.planar,
            plan_.per_pixel ? factors(first[factor], plan_.pixels) : Factors::none()};
  }

  Factors factors(std::int64_t first, const Loop<3>& along) const {
    return Factors{weights_.gamma, weights_.beta, along.strides[factor]} + first;
  }

  // ---- The order of the work

  void run_whole(Workspace& work, const Lines& lines) const {
    const Range blocks = plan_.all_blocks();
    if (blocks.size() == 1 && plan_.group == 1) {
      const Block only = block(lines, 0);
      if (plan_.transposed) return run_transposed(work, lines, only);
      if (sums_at_once(only)) return run_block(work, lines, only);
    }
    Buffer<Moments, LineSums::most_lines> moments;
    if (measures()) measure(work, lines, blocks, moments.data());
    normalize(work, lines, blocks, moments.data());
  }

  /// Nothing has to be merged, so no step takes the lines one at a time.
  void run_block(Workspace& work, const Lines& lines, const Block& only) const {
    if (measures()) sum(work, only);
    fill_table(work, lines);
    write(work, only);
  }

  void run_transposed(Workspace& work, const Lines& lines, const Block& only) const {
    Buffer<Element, lanes * NormPlan::most_transposed> buffer;
    const Strided<Element> turned{buffer.data(), NormPlan::most_transposed};
    transpose_matrix(turned, only.x, only.lines, only.pixels);
    run_block(work, lines, {turned, turned, only.lines, only.pixels, false, only.factors});
    transpose_matrix(only.y, turned, only.pixels, only.lines);
  }

  void run_in_parts(Launch& launch) const {
    const Partition& parts = plan_.parts;
    ScratchPlan scratch;
    const std::int64_t most_groups = plan_.bands.largest() / plan_.group;
    const Slot<Moments> slot = scratch.add<Moments>(parts.parts() * most_groups);
    const Strided<Moments> moments{launch.reserve({}, scratch)[slot], most_groups};
    for (std::int64_t item = 0; item < plan_.items(); ++item) {
      const Lines lines = band(item);
      if (measures()) {
        launch.run(parts.parts(), [&](std::int64_t part, Scratch /*scratch*/) {
          Workspace work;
          measure(work, lines, parts[part], moments[part]);
        });
        for (std::int64_t part = 1; part < parts.parts(); ++part) {
          const std::int64_t before = plan_.group * plan_.pixels_in({0, parts[part].begin});
          const std::int64_t added = plan_.group * plan_.pixels_in(parts[part]);
          for (std::int64_t i = 0; i < lines.count / plan_.group; ++i)
            moments[0][i].merge(before, moments[part][i], added);
        }
      }
      run_ranges(launch, plan_.all_blocks().end, [&](Range blocks, Scratch /*scratch*/) {
        Workspace work;
        normalize(work, lines, blocks, moments[0]);
      });
    }
  }

  // ---- The first pass

  static bool sums_at_once(const Block& block) {
    if (QuantizedType<T> || !block.planar) return true;
    return lanes <= block.pixels && block.pixels <= short_row && 2 * block.lines >= lanes;
  }

  void sum(Workspace& work, const Block& block) const {
    const auto& [x, y, lines, pixels, planar, along] = block;
    if constexpr (QuantizedType<T>) {
      planar ? sum_byte_rows(work.sums, x, lines, pixels)
             : ColumnSummer<false, Element>(work.sums, lines, plan_.joined).run(x, pixels);
      work.sums.centre(lines);
    } else if (statistics_ == Statistics::length) {
      planar ? sum_short_rows<false>(work.sums, x, lines, pixels)
             : ColumnSummer<false, Element>(work.sums, lines, plan_.joined).run(x, pixels);
    } else {
      planar ? sum_short_rows<true>(work.sums, x, lines, pixels)
             : ColumnSummer<true, Element>(work.sums, lines, plan_.joined).run(x, pixels);
    }
  }

  void measure_lines(Workspace& work, const Lines& lines, Range blocks, Moments* moments) const {
    std::int64_t count = 0;
    for (std::int64_t index = blocks.begin; index < blocks.end; ++index) {
      const Block some = block(lines, index);
      if (sums_at_once(some)) {
        sum(work, some);
        work.sums.merge_into(moments, lines.count, count);
      } else if constexpr (FloatType<T>) {
        for (int i = 0; i < lines.count; ++i) moments[i].merge(count, row_moments(some.x[i], some.pixels), some.pixels);
      }
      count += some.pixels;
    }
  }

  /// Leaves the moments of each group of a band.
  void measure(Workspace& work, const Lines& all, Range blocks, Moments* groups) const {
    if (plan_.group == 1) return measure_lines(work, all, blocks, groups);
    const std::int64_t count = plan_.pixels_in(blocks);
    for (std::int64_t first = 0; first < all.count; first += plan_.slab) {
      const Lines lines = slab(all, first);
      Buffer<Moments, LineSums::most_lines> moments;
      measure_lines(work, lines, blocks, moments.data());
      // A band of several slabs is one group.
      const std::int64_t members = std::min(plan_.group, lines.count);
      for (std::int64_t i = 0; i * members < lines.count; ++i) {
        groups[i].merge(first * count, Moments::pooled(moments.data() + i * members, members, count), members * count);
      }
    }
  }

  // ---- The second pass

  void normalize(Workspace& work, const Lines& all, Range blocks, const Moments* groups) const {
    for (std::int64_t first = 0; first < all.count; first += plan_.slab) {
      const Lines lines = slab(all, first);
      if (measures()) work.sums.assign(lines.count, groups, plan_.group, plan_.count * plan_.group);
      fill_table(work, lines);
      // Backwards, as the blocks that were measured last may still be in a near cache.
      for (std::int64_t index = blocks.end; index-- > blocks.begin;) write(work, block(lines, index));
    }
  }

  void fill_table(Workspace& work, const Lines& lines) const {
    const Factors across = plan_.per_pixel ? Factors::none() : factors(lines.first[factor], plan_.lines);
    if (measures()) {
      work.table.fill(work.sums, lines.count, statistics_, weights_.epsilon, zero_, static_cast<float>(plan_.count),
                      across);
    } else {
      work.table.fill(lines.count, weights_.mean + lines.first[factor], zero_, across);
    }
    if (FloatType<T> && !writer_.clamps && !plan_.per_pixel) work.table.fold(lines.count);
    work.table.repeat(lines.count, plan_.joined);
    if constexpr (QuantizedType<T>)
      work.table.fix(lines.count * plan_.joined, writer_.centre, writer_.zero_point,
                     plan_.per_pixel ? &weights_.fixed : nullptr);
  }

  void write(const Workspace& work, const Block& block) const {
    const auto& [x, y, lines, pixels, planar, along] = block;
    if (planar && along.step != 0) return writer_.weighted_planes({x, y, lines, pixels}, work.table, along);
    if (planar) return writer_.planes({x, y, lines, pixels}, work.table, along);
    if (plan_.per_pixel) return writer_.weighted_pixels({x, y, pixels, lines}, work.table, along);

    const std::int64_t joined = plan_.joined;
    const std::int64_t done = pixels - pixels % joined;
    writer_.pixels({{x.data, joined * x.stride}, {y.data, joined * y.stride}, done / joined, joined * lines},
                   work.table);
    if (done < pixels) writer_.pixels({x.from(done, 0), y.from(done, 0), 1, (pixels - done) * lines}, work.table);
  }

  NormPlan plan_;
  NormWeights weights_;
  Statistics statistics_;
  float zero_;
  NormWriter<Element> writer_;
  const Element* x_;
  Element* y_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
