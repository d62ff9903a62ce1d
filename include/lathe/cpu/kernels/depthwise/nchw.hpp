// Depthwise convolution in NCHW: tiles slide down the planes.
//
// The lanes run along a row, so they need its padding in place and, with a stride, its cells sorted by phase. Each
// block of a plane is therefore first copied into *sheets* that fit the nearest cache: one for each phase that a track
// reads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "lathe/cpu/kernels/base/row_staging.hpp"
#include "lathe/cpu/kernels/depthwise/filter.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T, class Taps>
class DepthwiseNchw {
 public:
  static void run(Launch& launch, const DepthwiseFilter<T, NCHW, Taps>& filter, const ConvArguments<T>& call) {
    const Plan plan = plan_depthwise_nchw<Element, Taps>(filter, call.window, call.batch, launch.workers());
    const DepthwiseNchw kernel(filter, filter.reserve(launch, plan.scratch), call, plan);
    launch.run(call.batch * plan.channels.parts() * plan.bands.parts(),
               [&](std::int64_t task, Scratch scratch) { kernel.run_task(task, scratch); });
  }

 private:
  using Element = typename T::storage;
  using Sum = typename Taps::Sum;
  using Plan = DepthwiseNchwPlan<Element, Sum>;

  /// Outputs of some planes: `rows` of them from `first` on and `spacing` apart, each of `columns` cells.
  struct Block {
    Position first;
    std::int64_t planes, rows, columns;
  };

  DepthwiseNchw(const DepthwiseFilter<T, NCHW, Taps>& filter, const typename Taps::Weight* weights,
                const ConvArguments<T>& call, const Plan& plan)
      : filter_(&filter), weights_(weights), call_(&call), plan_(plan) {}

  void run_task(std::int64_t task, Scratch scratch) const {
    const Range band = plan_.bands[task % plan_.bands.parts()];
    task /= plan_.bands.parts();
    const Range channels = plan_.channels[task % plan_.channels.parts()];
    const std::int64_t n = task / plan_.channels.parts();
    const std::int64_t spacing = filter_->spacing;
    fill_tables(scratch);

    const bool whole_planes = spacing == 1 && band.size() <= plan_.block_rows;
    bool fresh = true;
    for (std::int64_t c = channels.begin; c < channels.end; c += plan_.planes) {
      // A dilation takes the rows out of order, so they are asked for ahead.
      const auto next = [&](const auto& image, std::int64_t row) {
        using Tiles = DepthwiseTiles<T, Taps, Sum>;
        return Lookahead(image.at({.n = n}), (c + plan_.planes) * image.strides.c + row * image.strides.h,
                         Tiles::bytes / Tiles::lines);
      };
      simd::Array<Lookahead, 2> next_planes{next(call_->x, call_->window.h.cell(band.begin)),
                                            next(call_->y, band.begin)};
      for (std::int64_t top = band.begin; top < band.end; top += plan_.block_rows * spacing) {
        for (std::int64_t row = top; row < std::min(top + spacing, band.end); ++row) {
          for (std::int64_t part = 0; part < plan_.columns.parts(); ++part) {
            const Block block{{n, row, plan_.columns[part].begin, c},
                              std::min(plan_.planes, channels.end - c),
                              std::min(plan_.block_rows, ceil_div(band.end - row, spacing)),
                              plan_.columns[part].size()};
            // Blocks as wide as the plane have their left and right padding in the same cells.
            if (std::exchange(fresh, false) || plan_.columns.parts() > 1)
              fill_line(scratch[plan_.stage], plan_.sheets * plan_.sheet_stride, filter_->padding);
            stage(block, scratch[plan_.stage], !whole_planes);
            convolve(block, scratch, spacing > 1 ? &next_planes : nullptr);
          }
        }
      }
    }
  }

  /// One table for each tile of a block's height. They point into the sheets, and so serve every block.
  void fill_tables(Scratch scratch) const {
    for (std::int64_t tile = 0; tile < plan_.block_rows / Taps::outputs; ++tile) {
      filter_->fill_table(
          scratch[plan_.table] + tile * filter_->table_size, {0, filter_->words}, [&](std::int64_t track) {
            const auto [ky, kx] = filter_->first_tap(track);
            const std::int64_t down = ky * (filter_->slide.size > 1 ? plan_.pitch : plan_.phases * plan_.sheet_stride);
            const Element* const top = scratch[plan_.stage] + down + kx % plan_.phases * plan_.sheet_stride +
                                       kx / plan_.phases * plan_.shift +
                                       tile * Taps::outputs * filter_->slide.stride * plan_.pitch;
            return [top, pitch = plan_.piece > 0 ? plan_.piece : plan_.pitch](int cell) { return top + cell * pitch; };
          });
    }
  }

  /// Copies a block's real cells into sheets that hold padding, or with `stale` another block's rows.
  void stage(const Block& block, Element* sheets, bool stale) const {
    const WindowAxis& h = call_->window.h;
    const WindowAxis& w = call_->window.w;
    const DepthwiseFilter<T, NCHW, Taps>& filter = *filter_;
    // Along each axis, a sheet is itself a strided window of one tap over the input.
    const auto real = [](const WindowAxis& axis, std::int64_t first, std::int64_t step, std::int64_t count) {
      return WindowAxis{.input = axis.input, .output = count, .stride = step, .before = -first}.real_outputs(0);
    };
    const std::int64_t row_step = filter.cell_step(h);
    const std::int64_t height = sheet_rows(filter, block.rows);

    for (std::int64_t ky = 0; ky < plan_.sheets / plan_.phases; ++ky, sheets += plan_.phases * plan_.sheet_stride) {
      const std::int64_t top = h.cell(block.first.h, ky);
      const Range rows = real(h, top, row_step, height);
      for (std::int64_t i = 0; stale && rows.size() < height && i < plan_.phases * plan_.planes; ++i) {
        Element* const sheet = sheets + i / plan_.planes * plan_.sheet_stride + i % plan_.planes * plan_.sheet_size;
        std::fill_n(sheet, rows.begin * plan_.pitch, filter.padding);
        std::fill_n(sheet + rows.end * plan_.pitch, (height - rows.end) * plan_.pitch, filter.padding);
      }
      const auto lines_of = [&](std::int64_t phase) -> RowStaging<Element> {
        const std::int64_t left = w.cell(block.first.w, phase);
        const Range columns = real(w, left, w.stride, block.columns + plan_.overlap);
        if (rows.empty() || columns.empty()) return {};
        return {sheets + phase * plan_.sheet_stride + rows.begin * plan_.pitch + columns.begin,
                plan_.pitch,
                call_->x.at({block.first.n, top + rows.begin * row_step, left + columns.begin * w.stride, 0}),
                std::min(row_step, h.input) * call_->x.strides.h,  // A longer step is never taken, and may overflow.
                rows.size(),
                columns.size(),
                w.stride,
                call_->x.end,
                filter.padding};
      };
      for (std::int64_t phase = 0; phase < plan_.phases; ++phase) {
        RowStaging<Element> copy = lines_of(phase);
        if (w.stride == 2 && plan_.phases == 2 && phase == 0 && copy.absorb(lines_of(1))) ++phase;
        if (copy.lines > 0) copy_planes(block, copy);
      }
    }
  }

  /// Repeats a copy from channel 0 for each plane of the block.
  void copy_planes(const Block& block, RowStaging<Element> copy) const {
    const std::int64_t multiplier = filter_->multiplier;
    const Element* const origin = copy.source;
    copy.planes = multiplier == 1 ? block.planes : 1;
    copy.destination_plane = plan_.sheet_size;
    copy.source_plane = call_->x.strides.c;
    for (std::int64_t plane = 0; plane < block.planes; plane += copy.planes, copy.destination += plan_.sheet_size) {
      copy.source = origin + (block.first.c + plane) / multiplier * copy.source_plane;
      stage_rows(copy);
    }
  }

  void convolve(const Block& block, Scratch scratch, simd::Array<Lookahead, 2>* next_planes) const {
    const DepthwiseFilter<T, NCHW, Taps>& filter = *filter_;
    const auto slide = [&]<class Out>(Strided<Out> result, std::int64_t plane_stride, const Bounds<float>* clamp) {
      for (std::int64_t row = 0; row < block.rows; row += Taps::outputs) {
        auto t = filter.template tiles<Out>(weights_, scratch[plan_.table] + row / Taps::outputs * filter.table_size,
                                            {0, filter.words}, block.first.c);
        t.length = block.columns;
        t.outputs = static_cast<int>(std::min<std::int64_t>(block.rows - row, Taps::outputs));
        t.tiles = {0, block.planes};
        t.input_step = plan_.sheet_size;
        t.result_step = plane_stride;
        t.result = result.from(row, 0);
        t.clamp = clamp;
        if (plan_.piece > 0) {
          t.length = t.result.stride = plan_.piece;
          t.outputs = Taps::outputs;
        }
        t.next_planes = next_planes;
        slide_tiles<NCHW>(filter.slide, t);
      }
    };

    const Image<Element>& y = call_->y;
    const Image<const Element>& residual = call_->residual;
    if constexpr (FloatType<T>) {
      if (filter.epilogue.only_clamps() && residual.data == nullptr && block.columns >= Taps::width &&
          plan_.piece == 0) {
        return slide(Strided<Element>{y.at(block.first), y.strides.h * filter.spacing}, y.strides.c,
                     filter.epilogue.clamp());
      }
    }

    // The sums have no gaps between rows, so a dense output takes a whole plane's as one line.
    slide(Strided<Sum>{scratch[plan_.sums], block.columns}, plan_.sum_stride, nullptr);
    const auto joined = [&](const auto& image) {
      return image.data == nullptr || image.strides.h * filter.spacing == block.columns;
    };
    const std::int64_t rows = joined(y) && joined(residual) ? block.rows : 1;
    Position first = block.first;
    for (std::int64_t row = 0; row < block.rows; row += rows, first.h += filter.spacing) {
      filter.epilogue.template finish<NCHW>({{scratch[plan_.sums] + row * block.columns, plan_.sum_stride},
                                             residual.template matrix<NCHW>(first),
                                             y.template matrix<NCHW>(first),
                                             block.planes,
                                             rows * block.columns,
                                             block.first.c});
    }
  }

  const DepthwiseFilter<T, NCHW, Taps>* filter_;
  const typename Taps::Weight* weights_;
  const ConvArguments<T>* call_;
  Plan plan_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
