// Any normalisation of strided views: a band of lines is measured, and then written while it is in the cache.
// A band that the vector kernels' arithmetic cannot hold is found before any of it is written, and goes to
// `run_slowly`.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "lathe/cpu/kernels/base/transpose.hpp"
#include "lathe/cpu/kernels/norm/bytes.hpp"
#include "lathe/cpu/kernels/norm/output.hpp"
#include "lathe/cpu/kernels/norm/plan.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T>
class NormCall {
 public:
  using Element = typename T::storage;

  NormCall(const NormSpec& spec, const NormWeights& weights, const NormPlan& plan, const Element* x, Element* y)
      : plan_(plan), weights_(weights), statistics_(spec.statistics), writer_(make_writer(spec)), x_(x), y_(y) {}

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

  using Writer = std::conditional_t<QuantizedType<T>, ByteNormWriter<Element>, NormWriter<Element>>;
  using Totals = std::conditional_t<QuantizedType<T>, ExactMoments, Moments>;

  struct Workspace {
    LineSums sums;
    typename Writer::Table table;
  };

  /// Some lines of one image, and where the first starts in each operand.
  struct Lines {
    StridedLoops<3>::Offsets first;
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

  Writer make_writer(const NormSpec& spec) const {
    if constexpr (QuantizedType<T>) {
      return {weights_.bytes.norm.for_sets_of(plan_.count * plan_.group), weights_.bytes,
              stored_bounds<T>(spec.activation, spec.quantization.output), spec.quantization.output.zero_point};
    } else {
      return {spec.activation};
    }
  }

  bool measures() const { return statistics_ != Statistics::given; }

  static StridedLoops<3>::Offsets moved(StridedLoops<3>::Offsets offsets, const Loop<3>& loop, std::int64_t steps) {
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
      if (plan_.transposed ? run_transposed(work, lines, only) : sums_at_once(only) && run_block(work, lines, only))
        return;
    }
    Buffer<Totals, LineSums::most_lines> moments;
    if (measures()) measure(work, lines, blocks, moments.data());
    if (!normalize(work, lines, blocks, moments.data())) run_slowly(lines, moments.data());
  }

  /// Nothing has to be merged, so no step takes the lines one at a time.
  bool run_block(Workspace& work, const Lines& lines, const Block& only) const {
    if (measures()) sum(work, only);
    if (!fill_table(work, lines, nullptr)) return false;
    write(work, only);
    return true;
  }

  bool run_transposed(Workspace& work, const Lines& lines, const Block& only) const {
    Buffer<Element, lanes * NormPlan::most_transposed> buffer;
    const Strided<Element> turned{buffer.data(), NormPlan::most_transposed};
    transpose_matrix(turned, only.x, only.lines, only.pixels);
    if (!run_block(work, lines, {turned, turned, only.lines, only.pixels, false, only.factors})) return false;
    transpose_matrix(only.y, turned, only.pixels, only.lines);
    return true;
  }

  void run_in_parts(Launch& launch) const {
    const Partition& parts = plan_.parts;
    ScratchPlan scratch;
    const std::int64_t most_groups = plan_.bands.largest() / plan_.group;
    const Slot<Totals> slot = scratch.add<Totals>(parts.parts() * most_groups);
    const Strided<Totals> moments{launch.reserve({}, scratch)[slot], most_groups};
    if (launch.rehearsing()) return;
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
      bool written = false;
      run_ranges(launch, plan_.all_blocks().end, [&](Range blocks, Scratch /*scratch*/) {
        Workspace work;
        const bool done = normalize(work, lines, blocks, moments[0]);
        if (blocks.begin == 0 && blocks.end > 0) written = done;  // All ranges agree.
      });
      if (!written) run_slowly(lines, moments[0]);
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
    } else if (!is_centred(statistics_)) {
      planar ? sum_short_rows<false>(work.sums, x, lines, pixels)
             : ColumnSummer<false, Element>(work.sums, lines, plan_.joined).run(x, pixels);
    } else {
      planar ? sum_short_rows<true>(work.sums, x, lines, pixels)
             : ColumnSummer<true, Element>(work.sums, lines, plan_.joined).run(x, pixels);
    }
  }

  void measure_lines(Workspace& work, const Lines& lines, Range blocks, Totals* moments) const {
    std::int64_t count = 0;
    for (std::int64_t index = blocks.begin; index < blocks.end; ++index) {
      const Block some = block(lines, index);
      if constexpr (QuantizedType<T>) {
        sum(work, some);
        work.sums.merge_into(moments, lines.count, count, unsigned_offset<Element>);
      } else if (sums_at_once(some)) {
        sum(work, some);
        work.sums.merge_into(moments, lines.count, count);
      } else {
        for (int i = 0; i < lines.count; ++i) moments[i].merge(count, row_moments(some.x[i], some.pixels), some.pixels);
      }
      count += some.pixels;
    }
  }

  /// Leaves the moments of each group of a band.
  void measure(Workspace& work, const Lines& all, Range blocks, Totals* groups) const {
    if (plan_.group == 1) return measure_lines(work, all, blocks, groups);
    const std::int64_t count = plan_.pixels_in(blocks);
    for (std::int64_t first = 0; first < all.count; first += plan_.slab) {
      const Lines lines = slab(all, first);
      Buffer<Totals, LineSums::most_lines> moments;
      measure_lines(work, lines, blocks, moments.data());
      // A band of several slabs is one group.
      const std::int64_t members = std::min(plan_.group, lines.count);
      for (std::int64_t i = 0; i * members < lines.count; ++i) {
        groups[i].merge(first * count, Totals::pooled(moments.data() + i * members, members, count), members * count);
      }
    }
  }

  // ---- The second pass

  /// The slabs of a band have the same statistics, so either all of them are written or none.
  bool normalize(Workspace& work, const Lines& all, Range blocks, const Totals* groups) const {
    for (std::int64_t first = 0; first < all.count; first += plan_.slab) {
      const Lines lines = slab(all, first);
      if (!fill_table(work, lines, groups)) return false;
      // Backwards, as the blocks that were measured last may still be in a near cache.
      for (std::int64_t index = blocks.end; index-- > blocks.begin;) write(work, block(lines, index));
    }
    return true;
  }

  /// Without `groups`, the statistics are the workspace's sums.
  bool fill_table(Workspace& work, const Lines& lines, const Totals* groups) const {
    auto& [sums, table] = work;
    const Factors across = plan_.per_pixel ? Factors::none() : factors(lines.first[factor], plan_.lines);
    if constexpr (QuantizedType<T>) {
      if (!measures()) {
        table.fill(lines.count, weights_.bytes, across);
      } else if (groups != nullptr
                     ? !table.fill(groups, plan_.group, lines.count, writer_.norm, weights_.bytes, across)
                     : !table.fill(sums, unsigned_offset<Element>, lines.count, writer_.norm, weights_.bytes, across)) {
        return false;
      }
      table.repeat(lines.count, plan_.joined);
      table.shorten(lines.count * plan_.joined, plan_.per_pixel, weights_.bytes, writer_.zero_point);
    } else {
      if (measures() && groups != nullptr) sums.assign(lines.count, groups, plan_.group, plan_.count * plan_.group);
      if (measures() ? !table.fill(sums, lines.count, statistics_, weights_, static_cast<float>(plan_.count), across)
                     : !table.fill(lines.count, weights_, across)) {
        return false;
      }
      if (!writer_.clamps && !plan_.per_pixel) table.fold(lines.count);
      table.repeat(lines.count, plan_.joined);
    }
    return true;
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

  // ---- One element at a time

  /// Calls `visit(x, y, factor)` for each element of the group that starts with some line of a band.
  void for_each_element(const Lines& all, std::int64_t first, const auto& visit) const {
    for (std::int64_t run = 0; run < plan_.group * plan_.runs.count(); ++run) {
      const auto line = moved(all.first, plan_.lines, first + run % plan_.group);
      const auto start = plan_.runs[run / plan_.group];
      for (std::int64_t pixel = 0; pixel < plan_.pixels.size; ++pixel) {
        keep_rolled();
        const auto at = moved(start, plan_.pixels, pixel);
        visit(x_[line[input] + at[input]], y_[line[output] + at[output]], line[factor] + at[factor]);
      }
    }
  }

  /// Some line is steep, and gamma and beta vary along it.
  [[gnu::noinline]] void run_slowly(const Lines& all, const Totals* totals) const
    requires QuantizedType<T>
  {
    const ByteNorm& norm = writer_.norm;
    for (std::int64_t i = 0; i < all.count; ++i) {
      const auto spread = norm.spread(totals[i]);
      const auto line = norm.line<OneLane>(spread.mean, norm.root<OneLane>(spread), norm.largest_gamma, 0);
      const PreciseSet set = norm.precise(totals[i]);
      for_each_element(all, i, [&](Element x, Element& y, std::int64_t k) {
        const std::int64_t byte = x + unsigned_offset<Element>;
        const auto& [gamma, beta] = weights_.bytes.factors;
        const std::int64_t steps =
            norm.is_steep(line.slope, 0)
                ? norm.result(set, byte, weights_.gamma[k], weights_.beta[k]).fixed(0, 512)
                : ByteNorm::steps(ByteNorm::weigh(ByteNorm::apply(line, byte), gamma[k], beta[k]));
        y = static_cast<Element>(
            std::clamp<std::int64_t>(steps + writer_.zero_point, writer_.bounds.lower, writer_.bounds.upper));
      });
    }
  }

  /// In doubles, which hold the square of any float.
  [[gnu::noinline]] void run_slowly(const Lines& all, const Totals* /*moments*/) const {
    const auto wide = [](auto value) { return static_cast<double>(static_cast<float>(value)); };
    const auto terms = static_cast<double>(plan_.count * plan_.group);
    const double epsilon = wide(weights_.epsilon);
    for (std::int64_t i = 0; i < all.count; i += plan_.group) {
      const auto first = moved(all.first, plan_.lines, i);
      const auto add_up = [&](double origin) {
        Moments sums{0, 0};
        for_each_element(all, i, [&](Element x, Element& /*y*/, std::int64_t /*factor*/) {
          sums = {sums.mean + (wide(x) - origin), sums.squares + (wide(x) - origin) * (wide(x) - origin)};
        });
        return sums;
      };
      double mean = 0;
      double square = 0;
      if (statistics_ == Statistics::given) {
        mean = wide(weights_.mean[first[factor]]);
        square = wide(weights_.variance[first[factor]]) + epsilon;
      } else if (statistics_ == Statistics::moments) {
        const double start = wide(x_[first[input]]);  // So a constant set has an exact mean.
        mean = start + add_up(start).mean / terms;
        square = add_up(mean).squares / terms + epsilon;
      } else {
        const double squares = add_up(0).squares;
        square = statistics_ == Statistics::length ? std::max(squares, epsilon) : squares / terms + epsilon;
        square += square * 0;  // An infinity makes all of its line NaN.
      }
      const double scale = square == 0 ? 0 : wide(weights_.gain) / std::sqrt(square);
      for_each_element(all, i, [&](Element x, Element& y, std::int64_t k) {
        const double t = opaque((wide(x) - mean) * scale);
        y = static_cast<float>(evaluate(writer_.activation, t * wide(weights_.gamma[k]) + wide(weights_.beta[k])));
      });
    }
  }

  NormPlan plan_;
  NormWeights weights_;
  Statistics statistics_;
  Writer writer_;
  const Element* x_;
  Element* y_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
