// Depthwise convolution in NHWC: tiles slide along the rows, and read the input where it lies.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/base/row_staging.hpp"
#include "lathe/cpu/kernels/depthwise/filter.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T, class Taps>
class DepthwiseNhwc {
 public:
  static void run(Launch& launch, const DepthwiseFilter<T, NHWC, Taps>& filter, const ConvArguments<T>& call) {
    const Plan plan = plan_depthwise_nhwc<Element, Taps>(filter, call.window, call.batch, launch.workers());
    const DepthwiseNhwc kernel(filter, filter.reserve(launch, plan.scratch), call, plan);
    launch.run(call.batch * plan.rows.parts() * plan.columns.parts(),
               [&](std::int64_t task, Scratch scratch) { kernel.run_task(task, scratch); });
  }

 private:
  using Element = typename T::storage;
  using Sum = typename Taps::Sum;
  using Plan = DepthwiseNhwcPlan<Element, Sum>;

  /// The real cells that a task reads: `origin` is the one at the start of both ranges.
  struct Source {
    const Element* origin;
    Range rows, columns;
    std::int64_t row_stride, pixel_stride;
  };

  DepthwiseNhwc(const DepthwiseFilter<T, NHWC, Taps>& filter, const typename Taps::Weight* weights,
                const ConvArguments<T>& call, const Plan& plan)
      : filter_(&filter), weights_(weights), call_(&call), plan_(plan) {}

  static Range real_cells(const WindowAxis& axis, Range outputs) {
    const std::int64_t begin = std::clamp<std::int64_t>(axis.cell(outputs.begin), 0, axis.input - 1);
    return {begin, std::min(axis.cell(outputs.end - 1) + axis.extent(), axis.input)};
  }

  LATHE_COMPACT void run_task(std::int64_t task, Scratch scratch) const {
    const Range columns = plan_.columns[task % plan_.columns.parts()];
    task /= plan_.columns.parts();
    const Range rows = plan_.rows[task % plan_.rows.parts()];
    const std::int64_t n = task / plan_.rows.parts();

    Source source{nullptr, real_cells(call_->window.h, rows), real_cells(call_->window.w, columns), call_->x.strides.h,
                  call_->x.strides.w};
    source.origin = call_->x.at({n, source.rows.begin / filter_->inputs, source.columns.begin, 0});
    if (plan_.staged) source = stage(source, scratch[plan_.stage]);
    fill_line(scratch[plan_.padding], filter_->channels, filter_->padding);
    for (std::int64_t i = 0; i < round_up(filter_->table_size, table_block); ++i)
      scratch[plan_.table][i] = scratch[plan_.padding];

    // Rows without padding go a few at a time, and share the work on their tables.
    const Range inside = call_->window.h.interior();
    for (std::int64_t row = rows.begin, band = 0; row < rows.end; row += band) {
      band = inside.contains(row) ? std::min(plan_.band, std::min(inside.end, rows.end) - row) : 1;
      for (std::int64_t first = columns.begin; first < std::min(columns.begin + filter_->spacing, columns.end); ++first)
        run_lines(source, {n, row, first, 0}, band, ceil_div(columns.end - first, filter_->spacing), scratch);
    }
  }

  /// Copies the cells with each group's input `multiplier` times, into memory where a vector may be read from any
  /// pixel.
  LATHE_KERNEL Source stage(const Source& source, Element* copy) const {
    const std::int64_t multiplier = filter_->multiplier;
    const std::int64_t channels = filter_->channels / multiplier;
    const std::int64_t width = std::max<std::int64_t>(source.columns.size(), 0);
    const std::int64_t inputs = filter_->inputs;
    const bool joined = source.pixel_stride == channels * inputs;
    const bool zips = multiplier <= 2 && inputs == 1;
    const std::int64_t length = joined ? width * channels : channels;
    Element* to = copy;
    for (std::int64_t row = source.rows.begin; row < source.rows.end; ++row) {
      const Element* const line =
          source.origin + (row / inputs - source.rows.begin / inputs) * source.row_stride + row % inputs;
      for (std::int64_t pixel = 0; pixel < (joined ? 1 : width); ++pixel, to += length * multiplier) {
        const Element* const from = line + pixel * source.pixel_stride;
        for (std::int64_t i = 0; zips && i < length; i += simd::lanes<Element>) {
          keep_rolled();
          const auto v = simd::load_up_to<simd::Bits<Element>>(from + i, length - i);
          const auto doubled = simd::zip(v, v);
          simd::store_bits(to + i * multiplier, multiplier == 1 ? v : doubled[0]);
          if (multiplier == 2) simd::store_bits(to + 2 * i + simd::lanes<Element>, doubled[1]);
        }
        for (std::int64_t i = 0; !zips && i < length; ++i) fill_line(to + i * multiplier, multiplier, from[i * inputs]);
      }
    }
    return {copy, source.rows, source.columns, width * filter_->channels, filter_->channels};
  }

  /// `count` outputs of each of `rows` rows, from `first` on and `spacing` apart.
  [[gnu::noinline]] void run_lines(const Source& source, Position first, std::int64_t rows, std::int64_t count,
                                   Scratch scratch) const {
    const WindowAxis& h = call_->window.h;
    const WindowAxis& w = call_->window.w;
    const DepthwiseFilter<T, NHWC, Taps>& filter = *filter_;
    const std::int64_t tile_width = Taps::outputs * filter.spacing;
    const std::int64_t tile_extent = (tile_width - filter.spacing) * w.stride + w.extent();
    const std::int64_t step = filter.cell_step(w);

    // Floats skip the rows of padding. 8-bit sums need them, as the bias expects a zero point under every tap.
    const Range real_rows = h.real_taps(first.h);
    const bool rows_inside = FloatType<T> || real_rows.size() == h.size;
    const std::int64_t row_tracks = filter.pieces;
    const Range words =
        FloatType<T> ? Range{real_rows.begin * row_tracks, real_rows.end * row_tracks} : Range{0, filter.words};

    while (count > 0) {
      // A table without padding serves all the tiles up to the next that has some.
      std::int64_t tiles = 1;
      const std::int64_t room = source.columns.end - w.cell(first.w) - tile_extent;
      if (rows_inside && w.cell(first.w) >= 0 && room > 0) {
        tiles = std::max<std::int64_t>(std::min(room / (tile_width * w.stride) + 1, count / Taps::outputs), 1);
      }
      filter.fill_table(scratch[plan_.table], words, [&](std::int64_t track) {
        const auto [ky, kx] = filter.first_tap(track);
        const std::int64_t row = h.cell(first.h, ky) - source.rows.begin;
        const std::int64_t start = w.cell(first.w, kx) - source.columns.begin;
        const bool real = row >= 0 && row < source.rows.size() && !source.columns.empty();
        return [=, line = source.origin + (real ? row * source.row_stride : 0), pixel_stride = source.pixel_stride,
                width = static_cast<std::uint64_t>(real ? source.columns.size() : 0),
                padding = static_cast<const Element*>(scratch[plan_.padding])](int cell) {
          const std::int64_t column = start + cell * step;
          return static_cast<std::uint64_t>(column) < width ? line + column * pixel_stride : padding;
        };
      });
      const int outputs = static_cast<int>(std::min<std::int64_t>(count, Taps::outputs));
      for (Position line = first; line.h < first.h + rows; ++line.h) {
        if (line.h > first.h) move_table(scratch[plan_.table], scratch[plan_.padding], h.stride * source.row_stride);
        run_tiles(line, words, tiles, outputs, tiles > 1 ? tile_width * w.stride * source.pixel_stride : 0, scratch);
      }
      first.w += tiles * tile_width;
      count -= tiles * outputs;
    }
  }

  /// Moves the real cells of a whole table. Blocks of a fixed size are what gcc -O2 will vectorise.
  void move_table(const Element** table, const Element* padding, std::int64_t distance) const {
    for (const Element** const end = table + filter_->table_size; table < end; table += table_block) {
      keep_rolled();
      for (int i = 0; i < table_block; ++i) table[i] += table[i] == padding ? 0 : distance;
    }
  }

  void run_tiles(const Position& first, Range words, std::int64_t tiles, int outputs, std::int64_t input_step,
                 Scratch scratch) const {
    const DepthwiseFilter<T, NHWC, Taps>& filter = *filter_;
    const auto line = [&](const auto& image) { return image.matrix(first, image.strides.w * filter.spacing); };
    const auto slide = [&]<class Out>(Strided<Out> result, Range part, const Bounds<float>* clamp) {
      auto t = filter.template tiles<Out>(weights_, scratch[plan_.table], words, 0);
      t.length = filter.channels;
      t.outputs = outputs;
      t.tiles = part;
      t.input_step = input_step;
      t.result_step = Taps::outputs * result.stride;
      t.result = result;
      t.clamp = clamp;
      slide_tiles<NHWC>(filter.slide, t);
    };

    if constexpr (FloatType<T>) {
      if (filter.epilogue.only_clamps() && call_->residual.data == nullptr && filter.channels >= Taps::width)
        return slide(line(call_->y), {0, tiles}, filter.epilogue.clamp());
    }
    for (std::int64_t tile = 0; tile < tiles; tile += plan_.tiles_per_pass) {
      const Range part{tile, std::min(tile + plan_.tiles_per_pass, tiles)};
      slide(Strided<Sum>{scratch[plan_.sums], filter.channels}, part, nullptr);
      filter.epilogue.template finish<NHWC>({{scratch[plan_.sums], filter.channels},
                                             line(call_->residual).from_if_present(tile * outputs, 0),
                                             line(call_->y).from(tile * outputs, 0),
                                             part.size() * outputs,
                                             filter.channels,
                                             0});
    }
  }

  const DepthwiseFilter<T, NHWC, Taps>* filter_;
  const typename Taps::Weight* weights_;
  const ConvArguments<T>* call_;
  Plan plan_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
