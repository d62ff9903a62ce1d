// Convolution as the product of the patch matrix and the filter.
//
// The output's contiguous axis is the product's columns. In NHWC that makes the patches the left operand and the
// weights the right one; in NCHW they trade places. A task takes some pixels and some channels, and for each block of
// the depth it packs the patches once and multiplies.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "lathe/cpu/kernels/base/epilogue.hpp"
#include "lathe/cpu/kernels/conv/fold.hpp"
#include "lathe/cpu/kernels/conv/patch_columns.hpp"
#include "lathe/cpu/kernels/conv/patch_rows.hpp"
#include "lathe/cpu/kernels/gemm/operand_sums.hpp"
#include "lathe/cpu/kernels/gemm/packed_weights.hpp"
#include "lathe/cpu/kernels/gemm/tile.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T, class Layout, class Dot = simd::DotFor<T>>
class GemmConv {
 public:
  static constexpr Algorithm algorithm = Algorithm::direct;
  static constexpr Accumulation accumulation = Dot::narrow_sums ? Accumulation::half : Accumulation::full;

  LATHE_COMPACT explicit GemmConv(const ConvLayer<T>& layer)
      : groups_(layer.spec.groups),
        folded_(nhwc ? folded_taps(layer.spec) : 1),
        channels_(layer.weights.size.o / groups_ * folded_),
        depth_(layer.weights.depth() / folded_),
        encoding_{layer.spec.quantization.input.zero_point},
        weight_zero_(Dot::values_per_word == 4 ? layer.weights.signed_zero_point : 0),
        weights_(groups_, channels_, depth_),
        epilogue_(layer.weights, encoding_.zero()) {
    pack(layer.weights);
  }

  LATHE_COMPACT void run(Cpu& cpu, const ConvArguments<T>& call) const {
    const auto outputs = static_cast<double>(call.batch * call.window.outputs() * groups_ * channels_);
    Launch launch(cpu, Products::name(cpu, depth_), outputs * static_cast<double>(depth_ + 8));
    const Plan plan = make_plan(call, launch);
    launch.reserve(plan.scratch);
    run(launch, call, plan);
  }

  /// For an operator that makes several products in one launch, which must have reserved this much for each worker.
  ScratchPlan scratch(const Launch& launch, const ConvArguments<T>& call) const {
    return make_plan(call, launch).scratch;
  }
  void run(const Launch& launch, const ConvArguments<T>& call) const { run(launch, call, make_plan(call, launch)); }

 private:
  using Element = typename T::storage;
  using Word = typename Dot::Word;
  using Sum = typename Dot::Sum;
  using Products = Multiplication<Dot>;

  static constexpr bool nhwc = std::same_as<Layout, NHWC>;
  static constexpr simd::Side side = nhwc ? simd::Side::right : simd::Side::left;
  static constexpr int lanes = simd::lanes<Sum>;
  static constexpr std::int64_t panel = panel_width<Dot>;

  struct Plan {
    /// A strip is as many pixels as lie evenly spaced in the output: the batch, an image or a row.
    std::int64_t strips = 0, strip_pixels = 0;
    Partition pixels, channels;
    std::int64_t patch_stride = 0, sum_stride = 0;
    bool on_unit = false;
    bool overlapping = false;  ///< Whether `OverlappingPatches` stand in for packed ones.

    ScratchPlan scratch;
    Slot<Word> patches;
    Slot<Sum> sums, partial, corrections;
    Slot<Element> lines;

    std::int64_t tasks(std::int64_t groups) const { return strips * groups * pixels.parts() * channels.parts(); }
  };

  /// The pixels or the channels of a task, as the product's rows and columns.
  struct Extent {
    std::int64_t rows, columns;
  };
  static Extent extent(std::int64_t pixels, std::int64_t channels) {
    return nhwc ? Extent{pixels, channels} : Extent{channels, pixels};
  }

  /// The sums of one pass of the epilogue: 12 KB, which stay in the nearest cache.
  static constexpr std::int64_t sums_per_pass = 3072;
  /// The left rows that meet the same cached columns. They stream from the second cache.
  static constexpr std::int64_t most_rows = 16 * Dot::rows;

  LATHE_COMPACT void pack(const Weights<T>& filter) {
    const Ohwi& size = filter.size;
    using Value = typename Weights<T>::Value;
    Packed<Value> column(folded_ > 1 ? depth_ : 0);
    for (std::int64_t o = 0; o < groups_ * channels_; ++o) {
      const Value* values = filter.channel(o % size.o);
      if (folded_ > 1) {
        for (std::int64_t k = 0; k < depth_; ++k)
          column[k] = values[(k / size.i * size.w + o / size.o) * size.i + k % size.i];
        values = column.data();
      }
      weights_.set(o / channels_, o % channels_, values, static_cast<Sum>(weight_zero_));
    }
    for (std::int64_t group = 0; group < groups_; ++group) weights_.seal(group);
  }

  std::int64_t strip_pixels(const ConvArguments<T>& call) const {
    const Size2d size = call.output_size();
    if (folded_ > 1) return size.w;
    const bool residual = call.residual.data != nullptr;
    if (nhwc && call.y.joins_images(size) && (!residual || call.residual.joins_images(size)))
      return call.batch * size.h * size.w;
    return call.y.joins_rows(size) && (!residual || call.residual.joins_rows(size)) ? size.h * size.w : size.w;
  }

  LATHE_COMPACT Plan make_plan(const ConvArguments<T>& call, const Launch& launch) const {
    Plan plan;
    plan.on_unit = Products::on_unit(launch.backend(), depth_);
    plan.overlapping = takes_pieces<Dot, side> && folded_ == 1 && weights_.blocks().parts() == 1 &&
                       OverlappingPatches<T, Dot>::suit(call, depth_ / call.window.taps());
    plan.strip_pixels = plan.overlapping ? call.window.w.output : strip_pixels(call);
    plan.strips = call.batch * call.window.outputs() / plan.strip_pixels;

    // The packed patches take about a quarter of the second cache, and so do the sums that wait for the next block.
    const std::int64_t words = weights_.blocks().largest();
    const bool one_block = weights_.blocks().parts() == 1;
    const std::int64_t pixel_step = nhwc ? Products::row_step(plan.on_unit) : panel;
    const std::int64_t channel_step = nhwc ? panel : Products::row_step(plan.on_unit);
    std::int64_t most_pixels =
        nhwc ? std::max(most_rows, 2048 / words) : std::clamp<std::int64_t>(16384 / words, 128, 1024);
    if (plan.overlapping) most_pixels = 4 * most_rows;
    if (folded_ > 1) most_pixels = std::min(most_pixels, sums_per_pass / most_folded_channels / 2);
    std::int64_t pixel_parts = Partition::at_most(plan.strip_pixels, most_pixels, pixel_step).parts();
    std::int64_t channel_parts = one_block ? 1 : ceil_div(channels_, 512);

    // More tasks for more threads. Cutting the longer side costs least in patches or weights that are read twice.
    while (true) {
      const std::int64_t tasks = plan.strips * groups_ * pixel_parts * channel_parts;
      const std::int64_t pixels = plan.strip_pixels / pixel_parts;
      const std::int64_t channels = channels_ / channel_parts;
      const bool coarse = tasks < launch.tasks_wanted() && std::max(pixels, channels) > 192;
      if (!coarse && launch.balances(tasks)) break;
      ++(channels > pixels && folded_ == 1 ? channel_parts : pixel_parts);
    }
    // Whole panels are fastest, but a few wide ones do not go evenly into the threads.
    const bool even = !nhwc && wide_tiles && launch.workers() > 1 && plan.strip_pixels < 16 * panel;
    plan.pixels = Partition(plan.strip_pixels, pixel_parts, even ? lanes : pixel_step);
    plan.channels = Partition(channels_, channel_parts, channel_step);

    const std::int64_t pixels = plan.pixels.largest() + folded_ - 1;
    const auto [rows, columns] = extent(pixels, plan.channels.largest());
    plan.patch_stride = nhwc ? odd_lines(words + lanes) : odd_lines(ColumnPacker<T, Dot>::room(pixels));
    if (plan.overlapping) plan.patch_stride = odd_lines(OverlappingPatches<T, Dot>::room(call, pixels));
    plan.sum_stride = odd_lines(columns);
    const std::int64_t patch_rows = plan.overlapping ? call.window.h.size : nhwc ? pixels : words;
    plan.patches = plan.scratch.template add<Word>(patch_rows * plan.patch_stride);
    plan.sums = plan.scratch.template add<Sum>(std::max(sums_per_pass, most_rows * panel));
    plan.partial = plan.scratch.template add<Sum>(one_block && folded_ == 1 ? 0 : rows * plan.sum_stride + lanes);
    plan.corrections = plan.scratch.template add<Sum>(pixels);
    plan.lines = plan.scratch.template add<Element>(nhwc ? std::max(sums_per_pass, most_rows * panel)
                                                         : ColumnPacker<T, Dot>::batch * plan.patch_stride);
    return plan;
  }

  void run(const Launch& launch, const ConvArguments<T>& call, const Plan& plan) const {
    launch.run(plan.tasks(groups_), [&](std::int64_t task, Scratch scratch) { run_task(call, plan, task, scratch); });
  }

  /// One task's share of one block of the depth.
  struct Step {
    Extent size;
    std::int64_t group, channel;  // The first channel, within the group.
    Strided<Sum> partial;
    Strided<const Element> residual;
    Strided<Element> y;
    std::int64_t residual_step, y_step;  // Between columns: 1, but when the channels of NCHW are in the lanes.

    Range words{};
    bool first = false, last = false;  // Among the blocks that the task multiplies.
    Strided<const Word> patches{};
    std::int64_t piece = 0, piece_stride = 0;  // As in `Product`.
    const Sum* corrections = nullptr;
  };

  LATHE_COMPACT void run_task(const ConvArguments<T>& call, const Plan& plan, std::int64_t task,
                              Scratch scratch) const {
    const Range channels = plan.channels[task % plan.channels.parts()];
    task /= plan.channels.parts();
    Range pixels = plan.pixels[task % plan.pixels.parts()];
    pixels.end += folded_ - 1;
    task /= plan.pixels.parts();
    const std::int64_t group = task % groups_;
    const std::int64_t origin = task / groups_ * (plan.strip_pixels + folded_ - 1);

    const Window window = fold(call.window, folded_);
    PatchBlock<T, Dot> block{
        call.x, window, depth_ / window.taps(), encoding_, {origin + pixels.begin, origin + pixels.end}, {}};
    block.x.data += group * block.channels * block.x.strides.c;
    Position first = block.first_pixel();
    first.c = group * channels_ + channels.begin;
    Step step{.size = extent(pixels.size(), channels.size()),
              .group = group,
              .channel = channels.begin,
              .partial = {scratch[plan.partial], plan.sum_stride},
              .residual = call.residual.template matrix<Layout>(first),
              .y = call.y.template matrix<Layout>(first),
              .residual_step = nhwc && call.residual.data != nullptr ? call.residual.strides.c : 1,
              .y_step = nhwc ? call.y.strides.c : 1};
    Products products(plan.on_unit);

    // Padding adds nothing, so blocks of it are skipped, unless it is a zero point that the bias expects to cancel.
    const Range real = encoding_.zero() == 0 && weight_zero_ == 0 ? block.real_depth() : Range{0, depth_};
    for (std::int64_t b = 0; !step.last; ++b) {
      step.words = weights_.blocks()[b];
      block.depth = {step.words.begin * Dot::values_per_word, std::min(step.words.end * Dot::values_per_word, depth_)};
      if (block.depth.end <= real.begin) continue;
      step.first = block.depth.begin <= real.begin;
      step.last = block.depth.end >= real.end;
      pack_patches(step, block, plan, scratch);
      if constexpr (Dot::values_per_word == 4) {
        if (weight_zero_ != 0) {
          sum_patches<Dot, side>(step.patches, pixels.size(), block.depth.size(), -weight_zero_,
                                 scratch[plan.corrections]);
          step.corrections = scratch[plan.corrections];
        }
      }
      arrange_2x2<Dot, nhwc ? simd::Side::left : simd::Side::right>({scratch[plan.patches], plan.patch_stride},
                                                                    step.words.size(), pixels.size());
      multiply_step(products, step, plan, scratch);
    }
    if (nhwc && folded_ > 1) {
      const auto [rows, columns] = extent(pixels.size() - (folded_ - 1), channels_ / folded_);
      unfold<Sum>(scratch[plan.sums], step.partial, rows, columns, folded_, epilogue_.bias());
      finish(step, {scratch[plan.sums], columns}, {0, rows}, {0, columns}, scratch[plan.lines]);
    }
  }

  void pack_patches(Step& step, const PatchBlock<T, Dot>& block, const Plan& plan, Scratch scratch) const {
    const Strided<Word> patches{scratch[plan.patches], plan.patch_stride};
    step.patches = patches;
    if constexpr (takes_pieces<Dot, side>) {
      if (plan.overlapping) {
        step.patches.stride = block.window.w.stride * block.channels;
        step.piece = block.window.w.size * block.channels;
        step.piece_stride = patches.stride;
        return OverlappingPatches<T, Dot>::pack(block, patches);
      }
    }
    if constexpr (std::same_as<T, F32>) {
      // They may be used where they lie. But planes a multiple of 1 KB apart crowd into a few of the cache's sets.
      const Position& strides = block.x.strides;
      if (block.pointwise() && (nhwc ? strides.c == 1 : strides.c % 256 != 0 && block.pixels.size() % lanes == 0)) {
        step.patches = {block.x.at(block.first_pixel()) + block.depth.begin * strides.c, nhwc ? strides.w : strides.c};
        return;
      }
    }
    if constexpr (nhwc && Dot::values_per_word == 4 && !Dot::blocks_2x2) {
      // So may bytes that the dot takes as they are, in whole words. `sum_patches` would read past them.
      const Element* const first = block.x.at(block.first_pixel()) + block.depth.begin;
      const auto odd = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(first)) | depth_ | block.x.strides.w;
      if (encoding_.offset() == 0 && weight_zero_ == 0 && block.pointwise() && block.x.strides.c == 1 && odd % 4 == 0) {
        step.patches = {reinterpret_cast<const Word*>(first), block.x.strides.w / 4};
        return;
      }
    }
    if constexpr (nhwc) {
      RowPacker<T, Dot>::pack(block, patches);
    } else {
      ColumnPacker<T, Dot>::pack(block, patches, {scratch[plan.lines], plan.patch_stride});
    }
  }

  /// The product of some rows and columns of a step, all but where it goes.
  template <class Out>
  [[gnu::noinline]] Product<Dot, Out> product(const Step& step, Range rows, Range columns) const {
    Product<Dot, Out> p{.rows = rows.size(), .columns = columns.size()};
    const std::int64_t channel = step.channel + (nhwc ? columns : rows).begin;
    const Sum* const bias = folded_ > 1 ? nullptr : epilogue_.bias() + step.group * channels_ + channel;
    const Sum* const corrections =
        step.corrections == nullptr ? nullptr : step.corrections + (nhwc ? rows : columns).begin;
    weights_.bind(p, step.group, step.words, channel);
    if constexpr (nhwc) {
      p.left = step.patches.from(rows.begin, 0);
      p.piece = step.piece;
      p.piece_stride = step.piece_stride;
    } else {
      p.right = step.patches.from(0, columns.begin);
      p.panel_stride = panel;
    }
    p.row_terms = nhwc ? corrections : bias;
    p.column_terms = nhwc ? bias : corrections;
    if (!step.first) p.partial = {step.partial[rows.begin] + columns.begin, step.partial.stride};
    return p;
  }

  LATHE_COMPACT void multiply_step(Products& products, const Step& step, const Plan& plan, Scratch scratch) const {
    const bool ends = step.last && folded_ == 1;
    const bool direct = epilogue_.only_clamps() && step.residual.data == nullptr && step.y_step == 1;
    const std::int64_t row_step = Products::row_step(plan.on_unit);
    const std::int64_t width =
        std::min(std::min(cached_columns<Dot>(step.words.size()), round_up(step.size.columns, panel)),
                 sums_per_pass / std::max<std::int64_t>(2 * Dot::rows, row_step) / panel * panel);
    const Partition row_blocks = Partition::at_most(
        step.size.rows, direct || !ends ? most_rows : std::min(most_rows, sums_per_pass / width), row_step);

    for (std::int64_t part = 0; part < row_blocks.parts(); ++part) {
      const Range rows = row_blocks[part];
      for (std::int64_t begin = 0; begin < step.size.columns; begin += width) {
        Range columns{begin, std::min(begin + width, step.size.columns)};
        if (!ends) {
          auto p = product<Sum>(step, rows, columns);
          p.result = step.partial.from(rows.begin, begin);
          products.template run<side>(p);
          continue;
        }
        if constexpr (FloatType<T>) {
          // Whole vectors go straight to the output. A panel that ends in part of one takes the way below.
          const std::int64_t whole = columns.size() % lanes == 0 ? columns.end : columns.end / panel * panel;
          if (direct && whole > begin) {
            auto p = product<Element>(step, rows, {begin, whole});
            p.result = step.y.from(rows.begin, begin);
            p.clamp = epilogue_.clamp();
            products.template run<side>(p);
            columns.begin = whole;
          }
        }
        if (columns.empty()) continue;
        auto p = product<Sum>(step, rows, columns);
        p.result = {scratch[plan.sums], round_up(columns.size(), lanes)};
        products.template run<side>(p);
        finish(step, p.result, rows, columns, scratch[plan.lines]);
      }
    }
  }

  [[gnu::noinline]] void finish(const Step& step, Strided<const Sum> sums, Range rows, Range columns,
                                Element* spare) const {
    SumBlock<T> block{sums,
                      step.residual.from_if_present(rows.begin, columns.begin * step.residual_step),
                      step.y.from(rows.begin, columns.begin * step.y_step),
                      rows.size(),
                      columns.size(),
                      step.group * channels_ + step.channel + (nhwc ? columns : rows).begin};
    if (!nhwc || (step.y_step == 1 && step.residual_step == 1)) return epilogue_.template finish<Layout>(block);

    const auto copy = [&](Strided<Element> to, std::int64_t to_step, Strided<const Element> from,
                          std::int64_t from_step) {
      for (std::int64_t row = 0; row < block.rows; ++row) {
        for (std::int64_t i = 0; i < block.columns; ++i) {
          keep_rolled();
          to[row][i * to_step] = from[row][i * from_step];
        }
      }
    };
    const Strided<Element> y = std::exchange(block.y, {spare, block.columns});
    if (block.residual.data != nullptr) copy(block.y, 1, std::exchange(block.residual, block.y), step.residual_step);
    epilogue_.template finish<Layout>(block);
    copy(y, step.y_step, block.y, 1);
  }

  std::int64_t groups_;
  std::int64_t folded_;    // The taps that are folded into the channels, or 1.
  std::int64_t channels_;  // Of the product, in one group.
  std::int64_t depth_;
  Encoding<T, Dot> encoding_;
  std::int32_t weight_zero_;  // What the packed weights hold for a real 0.
  GemmWeights<Dot, side> weights_;
  Epilogue<T> epilogue_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
