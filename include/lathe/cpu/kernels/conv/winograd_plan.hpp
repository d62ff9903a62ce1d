// When a convolution is cheaper by Winograd's method, with which tile, and how a call is cut.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <cstdlib>
#include <numeric>

#include "lathe/cpu/kernels/conv/winograd_transforms.hpp"
#include "lathe/cpu/kernels/gemm/plan.hpp"
#include "lathe/ops/convolution.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Transformed 8-bit values take 16 bits, which is no loss unless the CPU has a dot product of bytes.
template <class T>
inline constexpr bool has_winograd = simd::DotFor<T>::values_per_word < 4;

/// A dilated tile's cells lie that far apart, and a strip holds all those between them.
inline constexpr std::int64_t most_winograd_dilation = 32;

/// The tiles of `m` outputs, each `dilation` from the next, that cover an axis.
constexpr std::int64_t winograd_tiles(std::int64_t outputs, std::int64_t m, std::int64_t dilation) {
  return outputs / (m * dilation) * dilation + std::min(outputs % (m * dilation), dilation);
}

/// Partial sums may wrap around, as long as the whole of each, which is four times too large, fits 32 bits.
template <QuantizedType T>
bool exact_by_winograd(const Weights<T>& weights) {
  const auto add = [](std::int64_t total, int value) { return total + std::abs(value); };
  for (std::int64_t o = 0; o < weights.size.o; ++o) {
    const std::int64_t total = std::accumulate(weights.channel(o), weights.channel(o + 1), std::int64_t{0}, add);
    if ((255 * total) << Winograd<4>::integer_shift > stored_range<S32>.upper) return false;
  }
  return true;
}

/// The outputs along a tile's side with which a layer is cheapest: 4, 2, or 1 for the plain product, which
/// may multiply `plain_speed` times as fast as Winograd does.
template <class T, class Layout, class Dot = simd::DotFor<T>>
LATHE_COMPACT int best_winograd_tile(const ConvSpec& spec, double plain_speed = 1) {
  constexpr int per_word = Dot::values_per_word;
  const Size2d dilation = spec.window.dilation;
  const bool forced = spec.algorithm == Algorithm::winograd;
  const std::int64_t channels = std::min(spec.input_channels, spec.output_channels);
  ConvSpec undilated = spec;
  if (std::max(dilation.h, dilation.w) <= most_winograd_dilation) undilated.window.dilation = 1;
  // With few channels the transforms cost more than they save.
  if (!forced && (spec.algorithm == Algorithm::direct || !undilated.suits_winograd() || channels < 16 * per_word))
    return 1;
  if (QuantizedType<T> && spec.window.size.h != 3) return 1;

  // Without a hint, expect what most networks do: half the size for twice the channels.
  const Size2d size = spec.expected_size != 0 ? spec.expected_size : std::max<std::int64_t>(3584 / channels, 7);
  const std::int64_t taps = spec.window.size.h;
  const auto cost = [&](int m) __attribute__((noinline)) {
    const auto points = static_cast<double>((m + taps - 1) * (m + taps - 1));
    // At 8 floats a cycle, reading a weight takes as long as using it for 2 tiles, or for 8 once they leave the caches.
    const bool cached = points * static_cast<double>(spec.input_channels * spec.output_channels) <=
                        CacheBudget::last.share<float>(QuantizedType<T> ? 6 : 3);
    const double reading = (cached ? 0.25 : 1) * simd::floats_a_cycle;
    // The plain product skips the rows of padding that a dilated window has many of.
    const std::int64_t rows =
        m == 1 ? size.h - std::min(dilation.h - 1, size.h) * 2 / 3 : winograd_tiles(size.h, m, dilation.h);
    const std::int64_t columns = m == 1 ? size.w : ceil_div(size.w, m * dilation.w) * dilation.w;
    // In NCHW it has the pixels in its lanes, and so takes whole vectors of them.
    const std::int64_t step = m == 1 && std::same_as<Layout, NCHW> ? simd::lanes<float> : 1;
    return points * (static_cast<double>(round_up(rows * columns, step)) + reading);
  };
  const int best = FloatType<T> && taps == 3 && cost(4) <= cost(2) ? 4 : 2;
  return forced || cost(best) * plain_speed < cost(1) ? best : 1;
}

/// The words in a cell of a strip, and so the output channels that are made at a time.
inline constexpr std::int64_t winograd_chunk = std::max<std::int64_t>(32, panel_width<simd::FloatDot>);

/// What is known when the filter is packed.
struct WinogradLayer {
  std::int64_t tile, side;  ///< The outputs and the inputs along a tile.
  Size2d dilation;
  Depth inputs;
  std::int64_t outputs;

  std::int64_t points() const { return side * side; }
  std::int64_t input_words() const { return round_up(inputs.words, simd::lanes<float>); }
  std::int64_t strip_combs() const { return std::max<std::int64_t>(32 / (tile * dilation.w), 1); }

  /// The input cells that some neighbouring combs read in a row.
  std::int64_t cells_under(std::int64_t combs) const { return ((combs - 1) * tile + side) * dilation.w; }

  /// The combs in an image.
  Size2d grid(const Window& window) const {
    return {winograd_tiles(window.h.output, tile, dilation.h), ceil_div(window.w.output, tile * dilation.w)};
  }
};

template <class Word>
struct WinogradPlan {
  Size2d grid;
  Partition combs{}, channels{};
  GemmPasses passes{};

  ScratchPlan scratch{};
  std::int64_t input_words = 0, input_stride = 0, product_stride = 0;
  std::int64_t strip_combs = 0, strip_cells = 0, strip_stride = 0;
  Slot<Word> inputs{}, products{}, strip{}, planes{};
};

template <class Word>
LATHE_COMPACT WinogradPlan<Word> plan_winograd(const WinogradLayer& layer, const Window& window, std::int64_t batch,
                                               const TileGeometry& tile, Workers workers) {
  WinogradPlan<Word> plan{.grid = layer.grid(window), .input_words = layer.input_words()};
  const std::int64_t teeth = layer.dilation.w;
  const std::int64_t combs = batch * plan.grid.h * plan.grid.w;

  // Enough tiles to pay for reading the weights, and few enough for their transforms to stay in the second cache.
  const std::int64_t tile_words = layer.points() * plan.input_words;
  const std::int64_t most_tiles = std::min(std::max(CacheBudget::second.share<Word>(1) / tile_words, 4 * tile.rows),
                                           CacheBudget::last.share<Word>(1, 2) / tile_words);
  std::int64_t comb_parts = Partition::at_most(combs, most_tiles / teeth, teeth > 1 ? 1 : tile.rows).parts();
  std::int64_t channel_parts = 1;
  // Large images are cut finer for more threads. Small ones would each read all the weights, and share those out.
  if (comb_parts < workers.count && layer.outputs >= 32 * workers.count) channel_parts = workers.count;
  // Beside one other, a slow worker can at worst stay out, which costs less than small tasks would.
  if (workers.count > 2)
    comb_parts = std::max(comb_parts, std::min(workers.tasks_needed() / channel_parts, combs * teeth / 2 / tile.rows));
  while (!workers.balance(comb_parts * channel_parts)) ++comb_parts;
  plan.combs = Partition(combs, comb_parts, teeth > 1 ? 1 : 2);
  plan.channels = Partition(layer.outputs, channel_parts, winograd_chunk);

  const std::int64_t tiles = plan.combs.largest() * teeth;
  ScratchPlan& scratch = plan.scratch;
  plan.passes = plan_passes(tile, layer.inputs, tiles, winograd_chunk, scratch);
  plan.input_stride = odd_lines(tiles * plan.input_words);
  plan.product_stride = odd_lines(tiles * winograd_chunk);
  plan.strip_combs = layer.strip_combs();
  plan.strip_cells = layer.cells_under(plan.strip_combs) + simd::lanes<Word>;  // A transposed vector may spill.
  plan.strip_stride = plan.strip_cells * winograd_chunk + 16;
  plan.inputs = scratch.add<Word>(layer.points() * plan.input_stride);
  plan.products = scratch.add<Word>(layer.points() * plan.product_stride);
  plan.strip = scratch.add<Word>(layer.side * plan.strip_stride);
  plan.planes = scratch.add<Word>(simd::lanes<Word> * plan.strip_cells);
  return plan;
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
