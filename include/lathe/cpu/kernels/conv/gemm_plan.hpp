// How a convolution is cut when it runs as one product.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/conv/fold.hpp"
#include "lathe/cpu/kernels/conv/patch_source.hpp"
#include "lathe/cpu/kernels/gemm/packed_weights.hpp"
#include "lathe/cpu/kernels/gemm/sinks.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// The output's contiguous axis is the product's columns.
template <class Layout>
inline constexpr Side weight_side = std::same_as<Layout, NHWC> ? Side::right : Side::left;

/// Whether a layer runs on SME2. An outer product of 512 bits takes 64 times the products of a NEON vector, which is
/// more than Winograd, BF16 or F16 sums save, unless few of its lanes are used.
inline bool suits_streaming(const ConvSpec& spec) {
  return simd::has_streaming && spec.algorithm != Algorithm::winograd && !spec.depthwise() &&
         !spec.zero_points_differ && spec.output_channels >= 8 * spec.groups &&
         spec.window.size.h * spec.window.size.w * (spec.input_channels / spec.groups) <= simd::most_streamed_terms;
}

/// What of the product is known when the filter is packed.
struct GemmLayer {
  std::int64_t groups;
  std::int64_t folded;    ///< The taps that are folded into the channels, or 1.
  std::int64_t channels;  ///< In one group.
  Depth depth;
  bool zero_points_differ = false;
};

template <class Scheme>
struct GemmConvPlan {
  /// A strip is as many pixels as lie evenly spaced in the output: the batch, an image or a row.
  std::int64_t strips = 0, strip_pixels = 0;
  Partition pixels, channels;
  GemmPasses passes;

  ScratchPlan scratch;
  PatchSlots<Scheme> patches;
  Slot<typename Scheme::Word> weights;
  OutputSlots<typename Scheme::Type> output;
};

template <class Layout, class T>
std::int64_t strip_pixels(const ConvArguments<T>& call) {
  const Size2d size = call.output_size();
  const bool residual = call.residual.data != nullptr;
  if (std::same_as<Layout, NHWC> && call.y.joins_images(size) && (!residual || call.residual.joins_images(size)))
    return call.batch * size.h * size.w;
  return call.y.joins_rows(size) && (!residual || call.residual.joins_rows(size)) ? size.h * size.w : size.w;
}

/// Of `call` it reads the sizes and the strides alone.
template <class Scheme, class Layout>
LATHE_COMPACT GemmConvPlan<Scheme> plan_gemm_conv(const GemmLayer& layer,
                                                  const ConvArguments<typename Scheme::Type>& call,
                                                  const TileGeometry& tile, Workers workers) {
  using Word = typename Scheme::Word;
  constexpr bool nhwc = std::same_as<Layout, NHWC>;
  const std::int64_t words = layer.depth.blocks.largest();
  constexpr bool streams = Scheme::Dot::streams;
  const bool one_block = !streams && layer.depth.blocks.parts() == 1;
  const bool folds = layer.folded > 1;
  const bool overlapping = takes_pieces<typename Scheme::Dot, weight_side<Layout>> && !folds && one_block &&
                           OverlappingPatches<Scheme>::suit(call, layer.depth.values / call.window.taps());

  GemmConvPlan<Scheme> plan;
  plan.strip_pixels = overlapping || folds ? call.window.w.output : strip_pixels<Layout>(call);
  plan.strips = call.batch * call.window.outputs() / plan.strip_pixels;

  // Patches on the left stream past the weights. Those on the right take a quarter of the second cache.
  std::int64_t most_pixels = nhwc ? std::max(GemmPasses::most_rows, CacheBudget::first.share<Word>(1, 4) / words)
                                  : std::clamp<std::int64_t>(CacheBudget::second.share<Word>(1, 4) / words, 128, 1024);
  // Each task unpacks such weights again.
  if (nhwc && PackedWeights<Scheme, weight_side<Layout>>::Source::packs_in_bind) most_pixels *= 2;
  if (overlapping) most_pixels = 4 * GemmPasses::most_rows;
  // A streamed task keeps all of its sums.
  if (streams) most_pixels = nhwc ? std::clamp<std::int64_t>(32768 / layer.channels, 64, 1024) : 128;
  if (folds) most_pixels = std::min(most_pixels, GemmPasses::most_sums / most_folded_channels / 2);
  const std::int64_t pixel_parts =
      Partition::at_most(plan.strip_pixels, most_pixels, nhwc ? tile.rows : tile.panel_width).parts();
  // So do the sums that wait for the next block.
  const std::int64_t channel_parts = one_block ? 1 : ceil_div(layer.channels, 512);

  const std::int64_t products = plan.strips * layer.groups;
  GemmShape shape{products,    plan.strip_pixels, layer.channels,
                  pixel_parts, channel_parts,     folds ? layer.channels : tile.panel_width};
  // Each thread made its own rows of the input, and its cache has them. A line costs about three times as much from
  // another's cache as a line of weights does.
  const std::int64_t inputs = layer.depth.values / call.window.taps();
  shape.keeps_rows = 2 * layer.depth.values * layer.channels / 3 / (inputs + layer.channels) < plan.strip_pixels;
  shape.packs_rows = call.window.taps() > 1;
  if constexpr (!nhwc) {
    // Whole panels are fastest, but a few wide ones do not go evenly into the threads.
    const bool even = wide_tiles && workers.count > 1 && plan.strip_pixels < 16 * tile.panel_width;
    shape = {products,      layer.channels, plan.strip_pixels,
             channel_parts, pixel_parts,    even ? simd::lanes<Word> : tile.panel_width};
  }
  const GemmSplit split = split_gemm(shape, tile, workers);
  plan.pixels = nhwc ? split.rows : split.columns;
  plan.channels = nhwc ? split.columns : split.rows;

  const std::int64_t rows = split.rows.largest() + layer.folded - 1;
  const std::int64_t columns = split.columns.largest();
  plan.passes = plan_passes(tile, layer.depth, rows, columns, plan.scratch);
  plan.patches = PatchSource<Scheme, Layout>::plan(call, overlapping, nhwc ? rows : columns, layer.depth, plan.scratch);
  plan.weights = PackedWeights<Scheme, weight_side<Layout>>::plan(plan.passes, plan.scratch);
  plan.output = {plan.scratch, rows, columns,
                 !one_block || folds || (QuantizedType<typename Scheme::Type> && layer.zero_points_differ)};
  return plan;
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
