// Depthwise convolution in NCHW: tiles slide down the planes.
//
// The lanes run along a row, so they need its padding in place and, with a stride, its cells sorted by phase. Each
// block of a plane is therefore first copied into *sheets* that fit the nearest cache: one for each phase that a track
// reads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "lathe/cpu/kernels/base/row_staging.hpp"
#include "lathe/cpu/kernels/depthwise/filter.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T, class Taps>
class DepthwiseNchw {
 public:
  static void run(Launch& launch, const DepthwiseFilter<T, NCHW, Taps>& filter, const ConvArguments<T>& call) {
    const DepthwiseNchw plan(launch, filter, call);
    launch.reserve(plan.scratch_);
    launch.run(call.batch * plan.channels_.parts() * plan.bands_.parts(),
               [&](std::int64_t task, Scratch scratch) { plan.run_task(task, scratch); });
  }

 private:
  using Element = typename T::storage;
  using Sum = typename Taps::Sum;
  static constexpr std::int64_t sheet_budget = 16384 / sizeof(Sum);

  /// Outputs of some planes: `rows` of them from `first` on and `spacing` apart, each of `columns` cells.
  struct Block {
    Position first;
    std::int64_t planes, rows, columns;
  };

  DepthwiseNchw(const Launch& launch, const DepthwiseFilter<T, NCHW, Taps>& filter, const ConvArguments<T>& call)
      : filter_(&filter), call_(&call) {
    const auto& [h, w] = call.window;
    columns_ = Partition::at_most(w.output, 256, Taps::width);
    const std::int64_t columns = std::min(columns_.largest(), w.output);

    // Taps that are `phases_` apart read the same sheet, `shift_` cells further on, unless that is too far to pay.
    phases_ = w.stride / std::gcd(w.stride, w.dilation);
    shift_ = phases_ * w.dilation / w.stride;
    if (phases_ > w.size || shift_ > std::max<std::int64_t>(columns, 16)) phases_ = w.size;
    sheets_ = phases_ * (filter.slide.size > 1 ? 1 : h.size);
    overlap_ = (w.size - 1) / phases_ * shift_;
    pitch_ = round_up(columns + overlap_, Taps::width);

    const std::int64_t class_rows = ceil_div(h.output, filter.spacing);
    const std::int64_t row_cells = sheets_ * pitch_ * filter.slide.stride;
    block_rows_ = Partition::at_most(class_rows, sheet_budget / row_cells, Taps::outputs).largest();
    sheet_size_ = sheet_rows(block_rows_) * pitch_;
    planes_ = std::clamp<std::int64_t>(sheet_budget / (sheets_ * sheet_size_), 1, filter.channels);
    sheet_stride_ = planes_ * sheet_size_ + simd::lanes<Element>;  // A copy may spill into the gap.
    sum_stride_ = block_rows_ * columns + Taps::width;

    channels_ = Partition(filter.channels, ceil_div(launch.tasks_wanted(), call.batch));
    bands_ = Partition(h.output, ceil_div(launch.tasks_wanted(), call.batch * channels_.parts()),
                       block_rows_ * filter.spacing);
    table_ = scratch_.add<const Element*>(filter.table_size() * (block_rows_ / Taps::outputs));
    stage_ = scratch_.add<Element>(sheets_ * sheet_stride_ + pitch_ + simd::lanes<Element>);
    sums_ = scratch_.add<Sum>(planes_ * sum_stride_);
  }

  /// The rows of a sheet under some outputs. Without sliding, each row of the window has sheets of its own.
  std::int64_t sheet_rows(std::int64_t outputs) const {
    return filter_->slide.size > 1 ? (outputs - 1) * filter_->slide.stride + filter_->size.h : outputs;
  }

  void run_task(std::int64_t task, Scratch scratch) const {
    const Range band = bands_[task % bands_.parts()];
    task /= bands_.parts();
    const Range channels = channels_[task % channels_.parts()];
    const std::int64_t n = task / channels_.parts();
    const std::int64_t spacing = filter_->spacing;
    fill_tables(scratch);

    const bool whole_planes = spacing == 1 && band.size() <= block_rows_;
    bool fresh = true;
    for (std::int64_t c = channels.begin; c < channels.end; c += planes_) {
      // A dilation takes the rows out of order, so they are asked for ahead.
      const auto next = [&](const auto& image, std::int64_t row) {
        using Tiles = DepthwiseTiles<T, Taps, Sum>;
        return Lookahead(image.at({.n = n}), (c + planes_) * image.strides.c + row * image.strides.h,
                         Tiles::bytes / Tiles::lines);
      };
      simd::Array<Lookahead, 2> next_planes{next(call_->x, call_->window.h.cell(band.begin)),
                                            next(call_->y, band.begin)};
      for (std::int64_t top = band.begin; top < band.end; top += block_rows_ * spacing) {
        for (std::int64_t row = top; row < std::min(top + spacing, band.end); ++row) {
          for (std::int64_t part = 0; part < columns_.parts(); ++part) {
            const Block block{{n, row, columns_[part].begin, c},
                              std::min(planes_, channels.end - c),
                              std::min(block_rows_, ceil_div(band.end - row, spacing)),
                              columns_[part].size()};
            // Blocks as wide as the plane have their left and right padding in the same cells.
            if (std::exchange(fresh, false) || columns_.parts() > 1)
              fill_line(scratch[stage_], sheets_ * sheet_stride_, filter_->padding);
            stage(block, scratch[stage_], !whole_planes);
            convolve(block, scratch, spacing > 1 ? &next_planes : nullptr);
          }
        }
      }
    }
  }

  /// One table for each tile of a block's height. They point into the sheets, and so serve every block.
  void fill_tables(Scratch scratch) const {
    for (std::int64_t tile = 0; tile < block_rows_ / Taps::outputs; ++tile) {
      filter_->fill_table(scratch[table_] + tile * filter_->table_size(), {0, filter_->words}, [&](std::int64_t track) {
        const auto [ky, kx] = filter_->first_tap(track);
        const std::int64_t down = ky * (filter_->slide.size > 1 ? pitch_ : phases_ * sheet_stride_);
        const Element* const top = scratch[stage_] + down + kx % phases_ * sheet_stride_ + kx / phases_ * shift_ +
                                   tile * Taps::outputs * filter_->slide.stride * pitch_;
        return [top, pitch = pitch_](int cell) { return top + cell * pitch; };
      });
    }
  }

  /// Copies a block's real cells into sheets that hold padding, or with `stale` another block's rows.
  void stage(const Block& block, Element* sheets, bool stale) const {
    const auto& [h, w] = call_->window;
    const DepthwiseFilter<T, NCHW, Taps>& filter = *filter_;
    // Along each axis, a sheet is itself a strided window of one tap over the input.
    const auto real = [](const WindowAxis& axis, std::int64_t first, std::int64_t step, std::int64_t count) {
      return WindowAxis{.input = axis.input, .output = count, .stride = step, .before = -first}.real_outputs(0);
    };
    const std::int64_t row_step = filter.cell_step(h);
    const std::int64_t height = sheet_rows(block.rows);

    for (std::int64_t ky = 0; ky < sheets_ / phases_; ++ky, sheets += phases_ * sheet_stride_) {
      const std::int64_t top = h.cell(block.first.h, ky);
      const Range rows = real(h, top, row_step, height);
      for (std::int64_t i = 0; stale && rows.size() < height && i < phases_ * planes_; ++i) {
        Element* const sheet = sheets + i / planes_ * sheet_stride_ + i % planes_ * sheet_size_;
        std::fill_n(sheet, rows.begin * pitch_, filter.padding);
        std::fill_n(sheet + rows.end * pitch_, (height - rows.end) * pitch_, filter.padding);
      }
      const auto lines_of = [&](std::int64_t phase) -> RowStaging<Element> {
        const std::int64_t left = w.cell(block.first.w, phase);
        const Range columns = real(w, left, w.stride, block.columns + overlap_);
        if (rows.empty() || columns.empty()) return {};
        return {sheets + phase * sheet_stride_ + rows.begin * pitch_ + columns.begin,
                pitch_,
                call_->x.at({block.first.n, top + rows.begin * row_step, left + columns.begin * w.stride, 0}),
                std::min(row_step, h.input) * call_->x.strides.h,  // A longer step is never taken, and may overflow.
                rows.size(),
                columns.size(),
                w.stride,
                call_->x.end,
                filter.padding};
      };
      for (std::int64_t phase = 0; phase < phases_; ++phase) {
        RowStaging<Element> copy = lines_of(phase);
        if (w.stride == 2 && phases_ == 2 && phase == 0 && copy.absorb(lines_of(1))) ++phase;
        if (copy.lines > 0) copy_planes(block, copy);
      }
    }
  }

  /// Repeats a copy from channel 0 for each plane of the block.
  void copy_planes(const Block& block, RowStaging<Element> copy) const {
    const std::int64_t multiplier = filter_->multiplier;
    const Element* const origin = copy.source;
    copy.planes = multiplier == 1 ? block.planes : 1;
    copy.destination_plane = sheet_size_;
    copy.source_plane = call_->x.strides.c;
    for (std::int64_t plane = 0; plane < block.planes; plane += copy.planes, copy.destination += sheet_size_) {
      copy.source = origin + (block.first.c + plane) / multiplier * copy.source_plane;
      stage_rows(copy);
    }
  }

  void convolve(const Block& block, Scratch scratch, simd::Array<Lookahead, 2>* next_planes) const {
    const DepthwiseFilter<T, NCHW, Taps>& filter = *filter_;
    const auto slide = [&]<class Out>(Strided<Out> result, std::int64_t plane_stride, const Bounds<float>* clamp) {
      for (std::int64_t row = 0; row < block.rows; row += Taps::outputs) {
        auto t = filter.template tiles<Out>(scratch[table_] + row / Taps::outputs * filter.table_size(),
                                            {0, filter.words}, block.first.c);
        t.length = block.columns;
        t.outputs = static_cast<int>(std::min<std::int64_t>(block.rows - row, Taps::outputs));
        t.tiles = {0, block.planes};
        t.input_step = sheet_size_;
        t.result_step = plane_stride;
        t.result = result.from(row, 0);
        t.clamp = clamp;
        t.next_planes = next_planes;
        slide_tiles<NCHW>(filter.slide, t);
      }
    };

    const Image<Element>& y = call_->y;
    const Image<const Element>& residual = call_->residual;
    if constexpr (FloatType<T>) {
      if (filter.epilogue.only_clamps() && residual.data == nullptr && block.columns >= Taps::width) {
        return slide(Strided<Element>{y.at(block.first), y.strides.h * filter.spacing}, y.strides.c,
                     filter.epilogue.clamp());
      }
    }

    // The sums have no gaps between rows, so a dense output takes a whole plane's as one line.
    slide(Strided<Sum>{scratch[sums_], block.columns}, sum_stride_, nullptr);
    const auto joined = [&](const auto& image) {
      return image.data == nullptr || image.strides.h * filter.spacing == block.columns;
    };
    const std::int64_t rows = joined(y) && joined(residual) ? block.rows : 1;
    Position first = block.first;
    for (std::int64_t row = 0; row < block.rows; row += rows, first.h += filter.spacing) {
      filter.epilogue.template finish<NCHW>({{scratch[sums_] + row * block.columns, sum_stride_},
                                             residual.template matrix<NCHW>(first),
                                             y.template matrix<NCHW>(first),
                                             block.planes,
                                             rows * block.columns,
                                             block.first.c});
    }
  }

  const DepthwiseFilter<T, NCHW, Taps>* filter_;
  const ConvArguments<T>* call_;
  Partition channels_, bands_, columns_;
  std::int64_t phases_ = 1, shift_ = 0, overlap_ = 0;
  std::int64_t sheets_ = 1, pitch_ = 0, sheet_size_ = 0, sheet_stride_ = 0;  // In scratch: [sheet][plane][row][pitch].
  std::int64_t planes_ = 1, block_rows_ = 0, sum_stride_ = 0;

  ScratchPlan scratch_;
  Slot<const Element*> table_;
  Slot<Element> stage_;
  Slot<Sum> sums_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
