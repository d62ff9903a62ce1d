// How a product is cut: into blocks of the depth, tasks for the threads, and passes for the caches.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "lathe/cpu/kernels/base/carry.hpp"
#include "lathe/cpu/kernels/base/image.hpp"
#include "lathe/cpu/kernels/gemm/tile.hpp"
#include "lathe/cpu/runtime/cache_budget.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/cpu/runtime/partition.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// The words of the right operand that stay in the first cache while the left one streams through.
inline constexpr std::int64_t cached_words = CacheBudget::first.share<std::uint32_t>(5, 8);

/// The blocks of a sum. They follow from its length alone, and so does the order in which floats are added.
struct Depth {
  /// A float's rounding grows with the blocks that are added up before their sum is
  /// carried into a double.
  static constexpr std::int64_t blocks_per_carry = 32;

  std::int64_t values = 0, words = 0, values_per_word = 1;
  Partition blocks;
  bool carries = false;

  template <class Dot>
  static Depth of(std::int64_t values, std::int64_t word_step = 1) {
    constexpr bool floats = std::is_same_v<typename Dot::Sum, float>;
    // A wide tile needs long blocks to pay for moving its sums, and the cores that have one have larger caches too.
    constexpr std::int64_t most_words = std::max<std::int64_t>(cached_words / panel_width<Dot>, 160);
    const std::int64_t words = round_up(ceil_div(values, Dot::values_per_word), word_step);
    if constexpr (Dot::streams) return {values, words, Dot::values_per_word, Partition(words, 1)};
    // A word of halves is two roundings. Those of BF16 are lost in the rounding of its operands.
    constexpr std::int64_t float_words = most_float_terms / (std::is_same_v<typename Dot::Weight, Half> ? 2 : 1);
    const auto blocks = Partition::at_most(
        words, floats && !simd::are_half_sums<typename Dot::Sums> ? float_words : most_words, Dot::span);
    return {values, words, Dot::values_per_word, blocks, floats && blocks.parts() > blocks_per_carry};
  }

  DepthBlock block(std::int64_t i) const {
    const Range some = blocks[i];
    return {some, {some.begin * values_per_word, std::min(some.end * values_per_word, values)}};
  }
};

/// Some products of one size, and the parts that the caches want each of them in.
struct GemmShape {
  std::int64_t products, rows, columns;
  std::int64_t row_parts, column_parts;
  std::int64_t column_step;
  bool keeps_rows = false;  ///< Whether a thread should rather read all the weights than rows that another one made.
  bool packs_rows = false;  ///< If so, each part of the columns does that again.
};

/// A task takes one part of the rows and one of the columns, of one product.
struct GemmSplit {
  Partition rows, columns;

  std::int64_t parts() const { return rows.parts() * columns.parts(); }
};

/// More tasks for more threads. Cutting the longer side costs least in operands that are read twice.
LATHE_COMPACT inline GemmSplit split_gemm(GemmShape shape, const TileGeometry& tile, Workers workers) {
  while (true) {
    const std::int64_t tasks = shape.products * shape.row_parts * shape.column_parts;
    const std::int64_t rows = shape.rows / shape.row_parts;
    const std::int64_t columns = shape.columns / shape.column_parts;
    const std::int64_t size = shape.keeps_rows ? rows : std::max(rows, shape.packs_rows ? columns / 2 : columns);
    // Beside one other, a slow worker had better stay out than have rows packed four times.
    const bool needed = tasks < workers.tasks_needed() && (workers.count > 2 || !shape.packs_rows);
    const bool coarse = (tasks < workers.tasks_wanted() && size > 192) || (needed && std::max(size, columns / 4) > 32);
    if (!coarse && workers.balance(tasks)) break;
    ++((shape.keeps_rows ? rows < 4 * tile.rows : columns > rows) && shape.columns > shape.column_step
           ? shape.column_parts
           : shape.row_parts);
  }
  return {{shape.rows, shape.row_parts, tile.rows}, {shape.columns, shape.column_parts, shape.column_step}};
}

/// How a task walks its rows and columns.
struct GemmPasses {
  /// The left rows that meet the same cached columns. They stream from the second cache.
  static constexpr std::int64_t most_rows = 16 * simd::FloatDot::rows;
  /// The sums that a pass hands to an epilogue while they are in the first cache.
  static constexpr std::int64_t most_sums = CacheBudget::first.share<std::uint32_t>(3, 8);

  TileGeometry tile;
  Depth depth;
  std::int64_t columns = 0;        ///< Of a pass.
  std::int64_t epilogue_rows = 0;  ///< Of a pass whose sums go through memory.
  Slot<double> totals;             ///< If the depth `carries`.
  [[no_unique_address]] StreamingSlots streaming{};

  /// Of any other pass.
  std::int64_t rows() const { return simd::has_streaming && tile.streams ? epilogue_rows : most_rows; }
};

/// For tasks of at most this size.
LATHE_COMPACT inline GemmPasses plan_passes(const TileGeometry& tile, const Depth& depth, std::int64_t rows,
                                            std::int64_t columns, ScratchPlan& scratch) {
#ifdef LATHE_SIMD_SME
  if (tile.streams)
    return {tile, depth, columns, round_up(rows, tile.rows), {}, StreamingSlots(scratch, tile.rows, depth.words)};
#endif
  const std::int64_t cached = std::max(cached_words / depth.blocks.largest(), tile.panel_width);
  const std::int64_t finished = GemmPasses::most_sums / std::max<std::int64_t>(2 * simd::FloatDot::rows, tile.rows);
  const std::int64_t width =
      std::min(std::min(cached, finished) / tile.panel_width * tile.panel_width, round_up(columns, tile.panel_width));
  return {tile, depth, width, std::min(GemmPasses::most_rows, GemmPasses::most_sums / width),
          scratch.add<double>(depth.carries ? rows * columns : 0)};
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
