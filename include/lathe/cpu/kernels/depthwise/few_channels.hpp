// Depthwise convolution in NHWC on a few channels, such as RGB, which would fill little of a vector.
//
// Neighbouring pixels are *joined* into one that fills whole vectors, with the weights repeated. A task copies its rows
// with their padding, so that all its outputs are one line of those.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "lathe/cpu/kernels/depthwise/filter.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T, class Taps>
class DepthwiseFewChannels {
 public:
  using Filter = DepthwiseFilter<T, NHWC, Taps>;

  /// A tail's constants are for the layer's own channels.
  static bool suit(const ConvLayer<T>& layer) {
    const ConvSpec& spec = layer.spec;
    return 2 * spec.output_channels <= Taps::width && spec.output_channels == spec.groups && spec.window.stride == 1 &&
           layer.weights.tail == nullptr;
  }

  static bool suit(const ConvArguments<T>& call, std::int64_t channels) {
    const auto dense = [&](const auto& image) { return image.data == nullptr || image.strides.w == channels; };
    return dense(call.x) && dense(call.residual) && dense(call.y) &&
           std::max(call.window.h.extent(), call.window.w.extent()) <= 32;
  }

  /// Turns `spec` into that of the joined pixels, and returns their weights.
  static Weights<T> join(ConvSpec& spec, const Weights<T>& weights) {
    const std::int64_t count = spec.window.stride.w = Taps::width / std::gcd(spec.groups, Taps::width);
    spec.groups = spec.input_channels = spec.output_channels *= count;
    const auto repeated = [count]<class Values>(const Values& values) __attribute__((noinline)) {
      Values all(values.size() * static_cast<std::size_t>(count));
      for (std::size_t i = 0; i < all.size(); ++i) {
        keep_rolled();
        all.data()[i] = values.data()[i % values.size()];
      }
      return all;
    };
    Weights<T> all{weights.size,
                   repeated(weights.values),
                   repeated(weights.bias),
                   weights.clamp,
                   weights.activation,
                   repeated(weights.slopes),
                   nullptr,
                   weights.quantization,
                   {},
                   weights.signed_zero_point,
                   weights.wide};
    if constexpr (QuantizedType<T>) all.multipliers = repeated(weights.multipliers);
    all.size.o = spec.groups;
    return all;
  }

  DepthwiseFewChannels(const Filter& joined, std::int64_t channels, const ConvArguments<T>& call)
      : filter_(&joined),
        call_(&call),
        channels_(channels),
        columns_(Partition::at_most(call.window.w.output, 1024 / channels, joined.channels / channels)),
        pitch_(round_up((columns_.largest() + call.window.w.extent() - 1) * channels, joined.channels)),
        rows_(Partition::at_most(call.window.h.output, CacheBudget::first.share<Sum>(1) / pitch_)) {}

  void run(Launch& launch) {
    const Filter& joined = *filter_;
    const ConvArguments<T>& call = *call_;
    const std::int64_t line = rows_.largest() * pitch_ + Taps::outputs * joined.channels + simd::lanes<Element>;
    ScratchPlan scratch;
    table_ = scratch.add<const Element*>(joined.table_size);
    stage_ = scratch.add<Element>(line + call.window.h.extent() * pitch_);
    sums_ = scratch.add<Sum>(line);
    weights_ = joined.reserve(launch, scratch);
    launch.run(call.batch * rows_.parts() * columns_.parts(),
               [this](std::int64_t task, Scratch own) { run_task(task, own); });
  }

 private:
  using Element = typename T::storage;
  using Sum = typename Taps::Sum;

  LATHE_COMPACT void run_task(std::int64_t task, Scratch scratch) const {
    const Filter& filter = *filter_;
    const WindowAxis& h = call_->window.h;
    const WindowAxis& w = call_->window.w;
    const Range columns = columns_[task % columns_.parts()];
    task /= columns_.parts();
    const Range rows = rows_[task % rows_.parts()];
    const std::int64_t n = task / rows_.parts();
    const std::int64_t tiles = ceil_div(rows.size() * pitch_, Taps::outputs * filter.channels);

    Element* const stage = scratch[stage_];
    fill_line(stage, tiles * Taps::outputs * filter.channels + h.extent() * pitch_, filter.padding);
    const Range down = h.real_cells(rows);
    const Range across = w.real_cells(columns);
    if (!down.empty() && !across.empty()) {
      copy_rows<Element>(
          {stage + (down.begin - h.cell(rows.begin)) * pitch_ + (across.begin - w.cell(columns.begin)) * channels_,
           pitch_},
          {call_->x.at({n, down.begin, across.begin, 0}), call_->x.strides.h}, down.size(), across.size() * channels_);
    }
    const Range words{0, filter.words};
    filter.fill_table(scratch[table_], words, [&](std::int64_t track) {
      const auto [ky, kx] = filter.first_tap(track);
      return [first = stage + ky * h.dilation * pitch_ + kx * w.dilation * channels_,
              step = filter.slide.size > 1 ? channels_ : filter.channels](int cell) { return first + cell * step; };
    });

    auto t = filter.template tiles<Sum>(weights_, scratch[table_], words, 0);
    t.length = filter.channels;
    t.outputs = Taps::outputs;
    t.tiles = {0, tiles};
    t.input_step = t.result_step = Taps::outputs * filter.channels;
    t.result = {scratch[sums_], filter.channels};
    slide_tiles<NHWC>(filter.slide, t);

    // Whole joined pixels, and then what is left of one.
    const std::int64_t whole = columns.size() * channels_ / filter.channels;
    for (std::int64_t i = 0; i < 2 * rows.size(); ++i) {
      const std::int64_t skipped = i % 2 * whole * filter.channels;
      const Position first{n, rows.begin + i / 2, columns.begin, skipped};
      const SumBlock<T> block{t.result.from(0, i / 2 * pitch_ + skipped),
                              call_->residual.matrix(first, filter.channels),
                              call_->y.matrix(first, filter.channels),
                              i % 2 == 0 ? whole : 1,
                              i % 2 == 0 ? filter.channels : columns.size() * channels_ - skipped,
                              0};
      if (block.rows * block.columns > 0) filter.epilogue.template finish<NHWC>(block);
    }
  }

  const Filter* filter_;
  const ConvArguments<T>* call_;
  const typename Taps::Weight* weights_ = nullptr;
  std::int64_t channels_;
  Partition columns_;
  std::int64_t pitch_;
  Partition rows_;
  Slot<const Element*> table_;
  Slot<Element> stage_;
  Slot<Sum> sums_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
