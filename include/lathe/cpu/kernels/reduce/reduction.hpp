// A reduction over any axes of a strided view, cut into calls of the two loops of accumulate.hpp.
//
// Each call is a step, and adds one term to each total of a tile of outputs. Before 32 bits could round too much or
// overflow, the totals move to 64 bits. The steps, and the parts into which they are cut when there are too few
// outputs for the threads, follow from the shape alone.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "lathe/core/strided_loops.hpp"
#include "lathe/cpu/kernels/base/transpose.hpp"
#include "lathe/cpu/kernels/reduce/accumulate.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// The axes of a reduction, each loops in memory order. The strides of `kept` are the input's and the output's.
struct ReductionAxes {
  StridedLoops<2> kept;
  StridedLoops<1> reduced;

  static constexpr int most_interleaved = 4;

  /// Whether many short rows follow one another, as the channels of a picture do. They are best turned into columns.
  bool interleaved() const {
    const std::int64_t length = reduced.innermost().size;
    return reduced.innermost().strides[0] == 1 && length > 1 && length <= most_interleaved &&
           kept.innermost().strides[0] == length && kept.innermost().size >= simd::vector_bytes;
  }

  /// Whether neighbours in memory go to one output, but for the above. A single long row is better taken as a column.
  bool along_rows() const {
    return reduced.innermost().strides[0] == 1 && (kept.count() > 1 || reduced.innermost().size < 1024) &&
           !interleaved();
  }
};

/// The sizes of the two loops.
struct ReductionPlan {
  static constexpr int tile = 1024;  ///< The most outputs at a time.
  static constexpr int most_parts = 16;

  ReductionAxes outer;
  bool along_rows, interleaved;
  Loop<1> terms;
  Loop<2> outputs;
  /// Small matrices, such as the planes of a reduction over h in NCHW, whose outputs follow one another and share a
  /// tile.
  Loop<2> stack;
  /// Narrow rows that follow one another are taken this many at a time, as one wide row.
  std::int64_t joined = 1;
  std::int64_t step_terms = 1;
  std::int64_t inner_steps = 1;
  std::int64_t steps_per_flush = 1;
  Partition parts;

  /// `width` is the number of elements in a vector.
  LATHE_COMPACT ReductionPlan(const ReductionAxes& axes, bool for_rows, std::int64_t width, bool rounds)
      : outer(axes),
        along_rows(for_rows && axes.along_rows()),
        interleaved(for_rows && axes.interleaved()),
        terms(outer.reduced.pop()),
        outputs(outer.kept.pop_if(along_rows || interleaved || outer.kept.innermost().strides[0] == 1)) {
    const bool brief = outputs.size <= 4 * width && outputs.size * terms.size <= 64 * width;
    if (!along_rows && !interleaved && brief && outputs.size > 1 && outputs.strides[1] == 1) {
      stack = outer.kept.pop_if(outer.kept.innermost().strides[1] == outputs.size && axes.kept.count() >= 256);
    }
    if (!along_rows && stack.size == 1 && terms.strides[0] == outputs.size) {
      const auto narrow = [&](std::int64_t columns) { return columns < 8 * width || columns % width != 0; };
      while (narrow(joined * outputs.size) && 2 * joined * outputs.size <= tile && 16 * joined <= terms.size)
        joined *= 2;
    }
    // Rows that are far apart are as many streams, and prefetchers follow only a few.
    const std::int64_t streams = rounds && outputs.size > 32 * width ? 8 : 32;
    step_terms = along_rows ? 256 * width : streams * joined;
    inner_steps = ceil_div(terms.size, step_terms);
    // At most 30 roundings in a step along a row, or streams / 2 down a column and 10 to part joined rows, and 3 at the
    // end. 2^15 squares of bytes fit in 32 bits.
    steps_per_flush = rounds ? (along_rows ? 24 : 48 - streams / 2) : (1 << 15) / step_terms;

    const std::int64_t count = axes.reduced.count();
    const std::int64_t all_outputs = axes.kept.count();
    const bool few = all_outputs < (along_rows ? 32 : 256);
    const std::int64_t wanted = few ? std::min(count / 1024, count / ceil_div(8192 * width, all_outputs)) : 1;
    parts = {outer.reduced.count() * inner_steps, std::min<std::int64_t>(wanted, most_parts)};
  }

  /// Cuts the outputs of the two loops.
  [[gnu::noinline]] Partition tiles(const Launch& launch) const {
    const std::int64_t size = stack.size * outputs.size;
    if (joined > 1 || parts.parts() > 1) return {size, 1};
    return split_axis(launch.workers(), outer.kept.count(), size, tile,
                      stack.size > 1 ? outputs.size
                      : along_rows   ? 8
                                     : 64);
  }

  /// Of the first term of a tile's first output.
  std::int64_t input_offset(std::int64_t output) const {
    return stack.size > 1 ? output / outputs.size * stack.strides[0] : output * outputs.strides[0];
  }

  /// The most that a reduction reserves.
  static ScratchPlan shared_scratch() {
    ScratchPlan plan;
    plan.add<std::int64_t>(256 * most_parts);
    return plan;
  }
};

/// `finish(y, count, totals)` writes contiguous outputs from totals of `Op::Total`. One that also takes 64-bit totals
/// gets those when there are more than `Finish::short_terms` terms.
template <class Op, class Finish, bool for_rows>
class Reduction {
 public:
  using Element = typename Op::Element;
  using Out = typename Finish::Out;
  using Total = typename Op::Total;
  using Wide = std::conditional_t<std::is_same_v<Total, float>, double, std::int64_t>;

  Reduction(const ReductionAxes& axes, const Op& op, const Finish& finish)
      : plan_(axes, for_rows, Op::width, Op::rounds),
        op_(op),
        finish_(finish),
        flushes_(plan_.parts.parts() > 1 || plan_.parts.largest() > plan_.steps_per_flush ||
                 axes.reduced.count() > Finish::short_terms) {}

  void run(Launch& launch, const Element* x, Out* y) const {
    const std::int64_t parts = plan_.parts.parts();
    const std::int64_t groups = plan_.outer.kept.count();
    const std::int64_t size = plan_.stack.size * plan_.outputs.size;
    const Partition tiles = plan_.tiles(launch);
    Wide* const shared = parts > 1 ? launch.reserve({}, ReductionPlan::shared_scratch())[Slot<Wide>{}] : nullptr;
    if (launch.rehearsing()) return;

    run_ranges(launch, groups * tiles.parts() * parts, [&](Range items, Scratch /*scratch*/) {
      for (std::int64_t item = items.begin; item < items.end; ++item) {
        const std::int64_t part = item % parts;
        const std::int64_t group = item / parts / tiles.parts();
        const Range outputs = tiles[item / parts % tiles.parts()];
        const auto first = plan_.outer.kept[group];
        const Element* const from = x + first[0] + plan_.input_offset(outputs.begin);
        Out* const to = y + first[1] + outputs.begin * plan_.outputs.strides[1];
        if (parts > 1) {
          reduce_long(shared + (group * parts + part) * size, from, size, plan_.parts[part]);
        } else if (flushes_) {
          Buffer<Wide, tile> wide;
          reduce_long(wide.data(), from, outputs.size(), plan_.parts[0]);
          write(to, outputs.size(), wide.data());
        } else {
          Totals totals;
          reduce_short(totals.data(), from, outputs.size(), plan_.parts[0]);
          write(to, outputs.size(), totals.data());
        }
      }
    });

    for (std::int64_t group = 0; parts > 1 && group < groups; ++group) {
      Wide* const wide = shared + group * parts * size;
      for (std::int64_t part = 1; part < parts; ++part) merge(wide, wide + part * size, size);
      write(y + plan_.outer.kept[group][1], size, wide);
    }
  }

 private:
  using Algebra = typename Op::Algebra;
  static constexpr int tile = ReductionPlan::tile;
  using Totals = Buffer<Total, tile + 2 * simd::vector_bytes>;

  void reduce_short(Total* totals, const Element* x, std::int64_t outputs, Range steps) const {
    const std::int64_t joined = plan_.joined;
    const std::int64_t stride = plan_.terms.strides[0];
    fill_row(totals, Algebra::template identity<Total>, joined * outputs + simd::vector_bytes);
    for (std::int64_t step = steps.begin; step < steps.end; ++step) {
      const std::int64_t first = step % plan_.inner_steps * plan_.step_terms;
      const std::int64_t count = std::min(plan_.step_terms, plan_.terms.size - first);
      const Element* const from = x + plan_.outer.reduced[step / plan_.inner_steps][0] + first * stride;
      if constexpr (along_rows_possible) {
        if (plan_.along_rows) accumulate_rows(op_, totals, {from, plan_.outputs.strides[0]}, outputs, count);
      }
      if constexpr (down_columns_possible) {
        if (!plan_.along_rows) down_columns(totals, {from, stride}, count, outputs);
      }
    }
    for (std::int64_t half = joined / 2 * outputs; half >= outputs; half /= 2) {
      // A last vector that runs past the half spoils only totals that have been merged.
      for (std::int64_t i = 0; i < half; i += simd::lanes<Total>) {
        keep_rolled();
        merge_into<Merger<Op, Total>>(totals + i, simd::load<Total>(totals + half + i));
      }
    }
  }

  void down_columns(Total* totals, Strided<const Element> x, std::int64_t rows, std::int64_t outputs) const {
    if constexpr (for_rows) {
      if (plan_.interleaved) {
        Buffer<Element, ReductionAxes::most_interleaved * tile> columns;
        transpose_matrix<Element>({columns.data(), tile}, {x.data, rows}, outputs, rows);
        return accumulate_columns(op_, totals, {columns.data(), tile}, rows, outputs, true);
      }
    }
    if (plan_.stack.size > 1) {
      const std::int64_t columns = plan_.outputs.size;
      const std::int64_t stride = plan_.stack.strides[0];
      const bool dense = x.stride == columns && stride == plan_.terms.size * columns;
      for (std::int64_t first = 0, matrix = 0; first < outputs; first += columns, ++matrix) {
        accumulate_columns(op_, totals + first, x.from(0, matrix * stride), rows, columns,
                           dense && first + Op::width <= outputs);
      }
      return;
    }
    const std::int64_t joined = plan_.joined;
    const std::int64_t rest = rows & (joined - 1);
    if (rows > rest) accumulate_columns(op_, totals, {x.data, joined * x.stride}, rows / joined, joined * outputs);
    if (rest > 0) accumulate_columns(op_, totals, x.from(rows - rest, 0), 1, rest * outputs);
  }

  [[gnu::noinline]] void reduce_long(Wide* wide, const Element* x, std::int64_t outputs, Range steps) const {
    std::fill_n(wide, outputs, Algebra::template identity<Total>);
    for (std::int64_t first = steps.begin; first < steps.end; first += plan_.steps_per_flush) {
      Totals totals;
      reduce_short(totals.data(), x, outputs, {first, std::min(first + plan_.steps_per_flush, steps.end)});
      merge(wide, totals.data(), outputs);
    }
  }

  template <class Part>
  static void merge(Wide* wide, const Part* part, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) wide[i] = Algebra{}(wide[i], static_cast<Wide>(part[i]));
  }

  template <class Value>
  [[gnu::noinline]] void write(Out* y, std::int64_t count, const Value* totals) const {
    if constexpr (!requires { finish_(y, count, totals); }) {
      Totals narrowed;
      fill_row(narrowed.data() + count, Total{}, simd::lanes<Total>);  // A finish may look at whole vectors.
      std::transform(totals, totals + count, narrowed.data(), [](Wide total) { return static_cast<Total>(total); });
      write(y, count, narrowed.data());
    } else if (count == 1 || plan_.outputs.strides[1] == 1) {
      finish_(y, count, totals);
    } else {
      Buffer<Out, tile> results;
      finish_(results.data(), count, totals);
      copy_rows<Out>({y, plan_.outputs.strides[1]}, {results.data(), 1}, count, 1);
    }
  }

  static constexpr bool along_rows_possible = for_rows && sizeof(Total) == sizeof(typename Op::Lane);
  static constexpr bool down_columns_possible = Op::width == simd::lanes<typename Op::Lane>;

  ReductionPlan plan_;
  Op op_;
  Finish finish_;
  bool flushes_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
