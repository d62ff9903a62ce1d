// How a depthwise filter is cut into tracks, and a call into tasks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "lathe/cpu/kernels/depthwise/tiles.hpp"
#include "lathe/cpu/runtime/cache_budget.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/cpu/runtime/partition.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// A filter as the tiles see it.
struct Tracks {
  std::int64_t channels, multiplier;
  /// The input channels of a group. If there are several, each row of the image counts as one for each of them.
  std::int64_t inputs;
  Size2d size;
  Slide slide{};
  /// Between a tile's outputs along the sliding axis. Outputs that are a dilation apart share their inputs.
  std::int64_t spacing = 1;
  std::int64_t pieces = 0;  ///< Of the window along the sliding axis.
  std::int64_t tracks = 0, words = 0;
  std::int64_t table_size = 0;  ///< The pointers that one tile reads.

  /// Between the inputs that follow one another in a track.
  std::int64_t cell_step(const WindowAxis& sliding) const { return slide.size > 1 ? sliding.dilation : sliding.stride; }
};

/// A long window slides in pieces: 9 as 3 + 3 + 3. If they `may_overlap`, the last steps back to fit: 11 as 4 + 4 + 4.
template <class Layout, class Taps>
Tracks plan_tracks(const ConvSpec& spec, bool may_overlap) {
  const std::int64_t inputs = spec.input_channels / spec.groups;
  Tracks plan{spec.output_channels,
              spec.output_channels / spec.groups,
              inputs,
              {spec.window.size.h * inputs, spec.window.size.w}};
  const auto sliding = [](const Size2d& both) { return std::same_as<Layout, NHWC> ? both.w : both.h; };
  const std::int64_t stride = sliding(spec.window.stride);
  const std::int64_t dilation = sliding(spec.window.dilation);
  const std::int64_t length = plan.pieces = sliding(plan.size);
  const std::int64_t lines = plan.size.h * plan.size.w / length;
  for (const Slide known : slides) {
    const std::int64_t pieces = ceil_div(length, known.size);
    const std::int64_t taps = pieces * known.size;
    const bool fits = known.size > 1 && known.stride == stride && (dilation == 1 || stride == 1) &&
                      (taps == length || (may_overlap && pieces > 1));
    const bool short_sum = std::integral<typename Taps::Sum> || lines * taps <= 2 * most_float_terms;
    // Each piece loads about as much more as two taps would.
    if (!fits || !short_sum || pieces * (known.size + 2) >= plan.pieces * (plan.slide.size + 2)) continue;
    plan.slide = known;
    plan.pieces = pieces;
    plan.spacing = dilation;
  }
  plan.tracks = lines * plan.pieces;
  plan.words = ceil_div(plan.tracks, Taps::taps_per_word);
  plan.table_size = plan.words * Taps::taps_per_word * plan.slide.cells(Taps::outputs);
  return plan;
}

/// NHWC's tables are moved so many pointers at a time.
inline constexpr int table_block = 4;

template <class Element, class Sum>
struct DepthwiseNhwcPlan {
  bool staged = false;  ///< Whether tasks read a copy of their input.
  Partition rows{}, columns{};
  std::int64_t tiles_per_pass = 1;
  std::int64_t band = 1;  ///< The rows that share a table.

  ScratchPlan scratch{};
  Slot<const Element*> table{};
  Slot<Element> padding{}, stage{};
  Slot<Sum> sums{};
};

template <class Element, class Taps, class Sum = typename Taps::Sum>
LATHE_COMPACT DepthwiseNhwcPlan<Element, Sum> plan_depthwise_nhwc(const Tracks& filter, const Window& window,
                                                                  std::int64_t batch, Workers workers) {
  DepthwiseNhwcPlan<Element, Sum> plan{.staged =
                                           filter.multiplier * filter.inputs > 1 || filter.channels < Taps::width};
  const auto& [h, w] = window;
  const std::int64_t channels = filter.channels;
  // A task's input rows should survive in the second cache from one output row to the next.
  const std::int64_t row_elements = CacheBudget::second.share<float>(1) / std::min(h.extent(), h.input);
  plan.columns = Partition::at_most(w.output, row_elements / (channels * w.stride), Taps::outputs * filter.spacing);
  const std::int64_t row_parts = ceil_div(workers.tasks_wanted(), batch * plan.columns.parts());
  plan.rows = Partition(
      h.output, plan.staged ? std::max(row_parts, ceil_div(h.output * h.stride, 8 * filter.inputs)) : row_parts);
  plan.band =
      std::clamp<std::int64_t>(CacheBudget::second.share<float>(1, 2) /
                                   (std::min(plan.columns.largest(), w.output) * channels) / h.stride / w.stride,
                               1, 16);
  plan.tiles_per_pass = std::max<std::int64_t>(CacheBudget::first.share<Sum>(3, 8) / (Taps::outputs * channels), 1);

  const auto reach = [](const WindowAxis& axis, std::int64_t outputs) {
    return std::min((std::min(outputs, axis.output) - 1) * axis.stride + axis.extent(), axis.input);
  };
  plan.table = plan.scratch.template add<const Element*>(round_up(filter.table_size, table_block));
  plan.padding = plan.scratch.template add<Element>(channels + simd::lanes<Element>);
  plan.sums = plan.scratch.template add<Sum>(plan.tiles_per_pass * Taps::outputs * channels + Taps::width);
  plan.stage = plan.scratch.template add<Element>(
      plan.staged
          ? reach(h, plan.rows.largest()) * reach(w, plan.columns.largest()) * channels + 2 * simd::lanes<Element>
          : 0);
  return plan;
}

template <class Element, class Sum>
struct DepthwiseNchwPlan {
  Partition channels, bands, columns;
  std::int64_t phases = 1, shift = 0, overlap = 0;
  std::int64_t sheets = 1, pitch = 0, sheet_size = 0, sheet_stride = 0;  ///< In scratch: [sheet][plane][row][pitch].
  std::int64_t piece = 0;  ///< If not 0, the plane is one line, and a tile's rows are pieces of it of this length.
  std::int64_t planes = 1, block_rows = 0, sum_stride = 0;

  ScratchPlan scratch;
  Slot<const Element*> table;
  Slot<Element> stage;
  Slot<Sum> sums;
};

/// The rows of a sheet under some outputs. Without sliding, each row of the window has sheets of its own.
inline std::int64_t sheet_rows(const Tracks& filter, std::int64_t outputs) {
  return filter.slide.size > 1 ? (outputs - 1) * filter.slide.stride + filter.size.h : outputs;
}

template <class Element, class Taps, class Sum = typename Taps::Sum>
DepthwiseNchwPlan<Element, Sum> plan_depthwise_nchw(const Tracks& filter, const Window& window, std::int64_t batch,
                                                    Workers workers) {
  constexpr std::int64_t sheet_budget = CacheBudget::first.share<Sum>(1, 2);
  DepthwiseNchwPlan<Element, Sum> plan;
  const auto& [h, w] = window;
  const bool line = h.output == 1 && filter.slide.size == 1 && w.output > Taps::width;
  plan.columns = Partition::at_most(w.output, line ? 128 * Taps::outputs : 256, Taps::width);
  std::int64_t columns = std::min(plan.columns.largest(), w.output);
  if (line) {
    plan.piece = round_up(ceil_div(columns, Taps::outputs), Taps::width);
    columns = plan.piece * Taps::outputs;
  }

  // Taps that are `phases` apart read the same sheet, `shift` cells further on, unless that is too far to pay.
  plan.phases = w.stride / std::gcd(w.stride, w.dilation);
  plan.shift = plan.phases * w.dilation / w.stride;
  if (plan.phases > w.size || plan.shift > std::max<std::int64_t>(columns, 16)) plan.phases = w.size;
  plan.sheets = plan.phases * (filter.slide.size > 1 ? 1 : h.size);
  plan.overlap = (w.size - 1) / plan.phases * plan.shift;
  plan.pitch = round_up(columns + plan.overlap, Taps::width);

  const std::int64_t class_rows = ceil_div(h.output, filter.spacing);
  const std::int64_t row_cells = plan.sheets * plan.pitch * filter.slide.stride;
  plan.block_rows = Partition::at_most(class_rows, sheet_budget / row_cells, Taps::outputs).largest();
  const std::int64_t rows = line ? 1 : plan.block_rows;
  plan.sheet_size = sheet_rows(filter, rows) * plan.pitch;
  plan.planes = std::clamp<std::int64_t>(sheet_budget / (plan.sheets * plan.sheet_size), 1, filter.channels);
  plan.sheet_stride = plan.planes * plan.sheet_size + simd::lanes<Element>;  // A copy may spill into the gap.
  plan.sum_stride = rows * columns + Taps::width;

  plan.channels = Partition(filter.channels, ceil_div(workers.tasks_wanted(), batch));
  plan.bands = Partition(h.output, ceil_div(workers.tasks_wanted(), batch * plan.channels.parts()),
                         plan.block_rows * filter.spacing);
  plan.table = plan.scratch.template add<const Element*>(filter.table_size * (plan.block_rows / Taps::outputs));
  plan.stage = plan.scratch.template add<Element>(plan.sheets * plan.sheet_stride + plan.pitch + simd::lanes<Element>);
  plan.sums = plan.scratch.template add<Sum>(plan.planes * plan.sum_stride);
  return plan;
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
