// Bilinear resampling in two passes. Input rows are resampled along the width into a small ring of lines, each once,
// and every output row is a blend of two of those.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "lathe/core/descriptor.hpp"
#include "lathe/cpu/kernels/base/requantize.hpp"
#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/cpu/kernels/move/fixed_length_copy.hpp"
#include "lathe/cpu/kernels/move/window_indices.hpp"
#include "lathe/cpu/runtime/cache_budget.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/ops/resize.hpp"
#include "lathe/simd/arithmetic.hpp"
#include "lathe/simd/widen.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Element>
struct Blender {
  using Lane = float;
  /// How many outputs `down` makes.
  static constexpr int width = simd::lanes<float>;

  static Lane weight(const Blend& blend) { return blend.weight(); }

  LATHE_INLINE static simd::Floats widen(simd::Floats v) { return v; }

  LATHE_INLINE static simd::Floats mix(simd::Floats a, simd::Floats b, simd::Floats weight) {
    return simd::fma(b, weight, a * (simd::Floats(1) - weight));
  }

  LATHE_INLINE static simd::Floats down(const Lane* top, const Lane* bottom, simd::Floats weight) {
    return mix(simd::load<Lane>(top), simd::load<Lane>(bottom), weight);
  }
};

/// Bytes get seven fractional bits, with which a difference of two still fits 16, and half a step for the rounding.
template <simd::Byte Element>
struct Blender<Element> {
  using Lane = std::int16_t;
  static constexpr int width = simd::vector_bytes;

  static Lane weight(const Blend& blend) { return blend.steps(); }

  LATHE_INLINE static simd::Shorts widen(simd::Shorts v) { return (v << 7) + simd::Shorts(Lane{64}); }

  LATHE_INLINE static simd::Shorts mix(simd::Shorts a, simd::Shorts b, simd::Shorts weight) {
    return a + simd::scale_shorts(b - a, weight);
  }

  LATHE_INLINE static simd::Vec<Element> down(const Lane* top, const Lane* bottom, simd::Shorts weight) {
    const auto half = [&](int i) { return mix(simd::load<Lane>(top + i), simd::load<Lane>(bottom + i), weight); };
    return simd::pack_shifted<7, Element>(half(0), half(simd::lanes<Lane>));
  }
};

/// For an output with its own quantisation, which is made from the fractional bits too.
template <simd::Byte Element>
class RescalingBlender {
 public:
  RescalingBlender(const Quantization& input, const Quantization& output)
      : origin_(128 * input.zero_point + 64),
        zero_point_(static_cast<std::int16_t>(output.zero_point)),
        rescale_(mean_multiplier(input, output, 128)) {}

  LATHE_KERNEL simd::Vec<Element> down(const std::int16_t* top, const std::int16_t* bottom, simd::Shorts weight) const {
    simd::Array<simd::Ints, 4> steps;
    simd::unroll<2>([&](int half) {
      const auto load = [&](const std::int16_t* line) {
        return simd::load<std::int16_t>(line + half * simd::lanes<std::int16_t>);
      };
      const auto mixed = simd::widen(Blender<Element>::mix(load(top), load(bottom), weight));
      simd::unroll<2>([&](int i) { steps[2 * half + i] = rescale_(mixed[i] - simd::Ints(origin_)); });
    });
    return simd::narrow<Element>(steps, simd::Shorts(zero_point_));
  }

 private:
  std::int32_t origin_;
  std::int16_t zero_point_;
  RescaleOnce rescale_;
};

template <class Element>
class Bilinear {
 public:
  Bilinear(const Element* x, const Operand& input, Element* y, const Operand& output)
      : x_(x),
        y_(y),
        from_(input.strides),
        to_(output.strides),
        shape_(output.shape),
        input_(input.quantization),
        output_(output.quantization),
        input_width_(input.shape.w),
        planes_(output.order.back() == Axis::c ? 1 : shape_.c),
        cell_(shape_.c / planes_),
        shuffles_(simd::quick_look_up && 2 * cell_ <= lanes),
        widens_(cell_ < lanes || (!std::same_as<Element, Lane> && shape_.w >= 2 * input_width_)) {}

  void run(Cpu& cpu, const Samplings& samplings) {
    Launch launch(cpu, shuffles_ ? "bilinear by shuffles" : "bilinear", 8 * static_cast<double>(shape_.size()));
    split_columns(samplings.w);
    ScratchPlan shared;
    const auto rows = shared.add<Row>(shape_.h);
    const auto sources = shared.add<std::int64_t>(2 * shape_.h);
    const auto taps = shared.add<Tap>(shape_.w);
    const Scratch tables = launch.reserve(plan_scratch(), shared);
    tabulate_rows(samplings.h, tables[rows], tables[sources]);
    tabulate_columns(samplings.w, tables[taps]);

    const Partition parts(shape_.n * planes_ * shape_.h, ceil_div(launch.workers().tasks_wanted(), columns_.parts()));
    launch.run(parts.parts() * columns_.parts(), [&](std::int64_t task, Scratch scratch) {
      const Range columns = columns_[task % columns_.parts()];
      run_task(parts[task / columns_.parts()], {columns, reach(samplings.w, columns), scratch});
    });
  }

 private:
  using Lane = typename Blender<Element>::Lane;
  using Vector = simd::Vec<Lane>;
  static constexpr int lanes = simd::lanes<Lane>;
  static constexpr int width = Blender<Element>::width;
  using Raw = simd::Bits<Lane>;
  using WindowShuffle = simd::WindowShuffle<Raw>;
  static constexpr std::int64_t most_lines = 16;

  /// An output column, between two offsets in a row: the input's, or the widened one.
  struct Tap {
    std::int64_t left, right;
    Lane weight;
  };

  /// An output row, between two offsets in the ring. The input rows that any of them needs are numbered as lines.
  struct Row {
    std::int64_t last_line;
    std::int64_t top, bottom;
    Lane weight;
  };

  /// What a task has of each row.
  struct Strip {
    Range columns;
    Range pixels;  ///< Those of the input that the columns use.
    Scratch scratch;
  };

  /// A vector of a line. Its left and right neighbours are each merged from some windows of the widened input.
  struct Step {
    simd::Array<Lane, lanes> weights;
    std::int32_t shuffles;
  };

  struct Shuffle {
    simd::Array<simd::Array<Raw, lanes>, 2> indices;
    typename WindowShuffle::Starts windows;
  };

  /// The pixels of the input that some columns use.
  static Range reach(const Sampling& sampling, Range columns) {
    return {sampling.blend(columns.begin).first, sampling.blend(columns.end - 1).second + 1};
  }

  /// A few lines fit the nearest cache, and so do the widened rows that they come from.
  void split_columns(const Sampling& sampling) {
    const std::int64_t most = CacheBudget::first.share<Lane>(1, shuffles_ ? 32 : 4) / cell_;
    const std::int64_t used = widens_ ? reach(sampling, {0, shape_.w}).size() : 0;
    columns_ = Partition(shape_.w, ceil_div(std::max(shape_.w, used / 2), std::max<std::int64_t>(most, 1)));
    pitch_ = round_up(columns_.largest() * cell_, width) + (spills() ? width : 0);
    for (std::int64_t part = 0; widens_ && part < columns_.parts(); ++part)
      widened_pitch_ =
          std::max(widened_pitch_, round_up(reach(sampling, columns_[part]).size() * cell_, lanes) + lanes);
    const auto fit = static_cast<std::uint64_t>(CacheBudget::first.share<Lane>(1, 2) / (2 * pitch_ + widened_pitch_));
    lines_ = shuffles_ ? static_cast<std::int64_t>(std::bit_floor(std::clamp<std::uint64_t>(fit, 4, most_lines))) : 1;
  }

  ScratchPlan plan_scratch() {
    ScratchPlan plan;
    ring_ = plan.add<Lane>(2 * lines_ * pitch_);
    widened_ = plan.add<Lane>(lines_ * widened_pitch_);
    steps_ = plan.add<Step>(shuffles_ ? pitch_ / lanes : 0);
    list_ = plan.add<Shuffle>(shuffles_ ? pitch_ / lanes * 2 * WindowShuffle::width : 0);
    return plan;
  }

  /// Whether some vectors start at a pixel that is narrower than they are.
  bool spills() const { return cell_ < width && (!shuffles_ || to_.w != cell_); }

  std::int64_t place_of(std::int64_t line) const { return (line & (2 * lines_ - 1)) * pitch_; }
  std::int64_t pixel_step() const { return widens_ ? cell_ : from_.w; }
  std::span<const Tap> taps_of(const Strip& strip) const {
    return {taps_ + strip.columns.begin, taps_ + strip.columns.end};
  }

  /// Rows go down the input, so one that has a line already is one of the last two.
  void tabulate_rows(const Sampling& sampling, Row* rows, std::int64_t* sources) {
    std::int64_t count = 0;
    const auto line_of = [&](std::int64_t row) {
      for (std::int64_t line = std::max<std::int64_t>(count - 2, 0); line < count; ++line) {
        if (sources[line] == row * from_.h) return line;
      }
      sources[count] = row * from_.h;
      return count++;
    };
    for (std::int64_t h = 0; h < shape_.h; ++h) {
      const Blend blend = sampling.blend(h);
      const std::int64_t top = line_of(blend.first);
      const std::int64_t bottom = line_of(blend.second);
      rows[h] = {bottom, place_of(top), place_of(bottom), Blender<Element>::weight(blend)};
    }
    rows_ = rows;
    sources_ = sources;
  }

  void tabulate_columns(const Sampling& sampling, Tap* taps) {
    for (std::int64_t w = 0; w < shape_.w; ++w) {
      const Blend blend = sampling.blend(w);
      taps[w] = {blend.first * pixel_step(), blend.second * pixel_step(), Blender<Element>::weight(blend)};
    }
    taps_ = taps;
  }

  /// Each window starts at the lowest element that those before it left out. The last vector is filled up with copies.
  void compile(std::span<const Tap> taps, Step* step, Shuffle* shuffle) const {
    const Tap* tap = taps.data();
    std::int64_t channel = 0;
    for (std::int64_t left = std::ssize(taps) * cell_; left > 0; ++step) {
      simd::Array<simd::Array<std::int32_t, lanes>, 2> sources;
      for (int i = 0; i < lanes; ++i) {
        sources[0][i] = static_cast<std::int32_t>(tap->left - taps[0].left + channel);
        sources[1][i] = static_cast<std::int32_t>(tap->right - taps[0].left + channel);
        step->weights[i] = tap->weight;
        if (--left > 0 && ++channel == cell_) {
          channel = 0;
          ++tap;
        }
      }
      typename WindowShuffle::Starts covered{};
      for (step->shuffles = 0;; ++step->shuffles, ++shuffle) {
        Shuffle next;
        bool needed = false;
        for (int section = 0; section < lanes / WindowShuffle::width; ++section) {
          const std::array sides{&sources[0][section * WindowShuffle::width],
                                 &sources[1][section * WindowShuffle::width]};
          const std::int32_t lowest = std::min(lowest_source<WindowShuffle>(sides[0], covered[section]),
                                               lowest_source<WindowShuffle>(sides[1], covered[section]));
          // A section that is complete takes its last window again.
          if (lowest != no_source) covered[section] = lowest + WindowShuffle::width;
          needed = needed || lowest != no_source;
          const std::int32_t start = covered[section] - WindowShuffle::width;
          next.windows[section] = start * int{sizeof(Lane)};
          pick_sources<WindowShuffle>(&next.indices[0][section * WindowShuffle::width], sides[0], start);
          pick_sources<WindowShuffle>(&next.indices[1][section * WindowShuffle::width], sides[1], start);
        }
        if (!needed) break;
        *shuffle = next;
      }
    }
  }

  /// `rows` counts through all the planes. The halves of the ring are filled in turn.
  void run_task(Range rows, const Strip& strip) const {
    const Scratch scratch = strip.scratch;
    if (shuffles_) compile(taps_of(strip), scratch[steps_], scratch[list_]);
    if (spills()) {  // What is read past a row's end is not used, but as a denormal it might be slow.
      std::fill_n(scratch[ring_], 2 * lines_ * pitch_, Lane{});
      std::fill_n(scratch[widened_], lines_ * widened_pitch_, Lane{});
    }

    for (std::int64_t plane = rows.begin / shape_.h; plane * shape_.h < rows.end; ++plane) {
      const Element* const x = x_ + (plane / planes_ * from_.n + plane % planes_ * from_.c);
      Element* const y = y_ + (plane / planes_ * to_.n + plane % planes_ * to_.c + strip.columns.begin * to_.w);
      const std::int64_t end = std::min(rows.end - plane * shape_.h, shape_.h);
      std::int64_t h = std::max<std::int64_t>(rows.begin - plane * shape_.h, 0);
      for (std::int64_t line = rows_[h].last_line - (rows_[h].top == rows_[h].bottom ? 0 : 1); h < end;) {
        const Range lines{line, std::min(line | (lines_ - 1), rows_[end - 1].last_line) + 1};
        across(x, lines, strip);
        line = lines.end;
        h = down(y, {h, end}, line, strip);
      }
    }
  }

  void across(const Element* x, Range lines, const Strip& strip) const {
    Lane* const line = strip.scratch[ring_] + place_of(lines.begin);
    if (!widens_) return across_pixels(line, x + sources_[lines.begin], 0, taps_of(strip));
    const Strided<Lane> widened{strip.scratch[widened_], widened_pitch_};
    widen(widened, x + strip.pixels.begin * from_.w, lines, strip.pixels.size());
    shuffles_ ? across_by_shuffles(line, widened, lines.size(), strip)
              : across_pixels(line, widened.data, strip.pixels.begin * cell_, taps_of(strip));
  }

  /// A vector of lanes from the input, or from a row that is widened already.
  template <class Source>
  LATHE_INLINE static Vector fetch(const Source* x, auto count) {
    const Vector v = simd::load<Lane>(x, count);
    return std::same_as<Source, Lane> ? v : Blender<Element>::widen(v);
  }

  /// Some pixels of each line's row, side by side. A row is one run, or one for each pixel if there are gaps.
  LATHE_KERNEL void widen(Strided<Lane> widened, const Element* x, Range lines, std::int64_t pixels) const {
    const std::int64_t step = from_.w;
    const std::int64_t runs = step == cell_ ? 1 : pixels;
    const std::int64_t length = step == cell_ ? pixels * cell_ : cell_;
    const std::span rows(sources_ + lines.begin, sources_ + lines.end);
    for (std::int64_t run = 0; run < runs; ++run) {
      const auto sweep = [&](const auto& move) LATHE_INLINE_BODY {
        Lane* to = widened.data + run * length;
        for (const std::int64_t row : rows) move(std::exchange(to, to + widened.stride), x + (row + run * step));
      };
      if (length < lanes) {
        sweep([&](Lane* to, const Element* from) { simd::store(to, fetch(from, static_cast<int>(length))); });
        continue;
      }
      sweep([&](Lane* to, const Element* from) {
        for_each_overlapping<lanes>(length - lanes,
                                    [&](std::int64_t i) { simd::store(to + i, fetch(from + i, simd::Whole{})); });
      });
    }
  }

  /// Pixels of at most half a vector. One step goes through all the lines, with its first indices in registers.
  LATHE_KERNEL void across_by_shuffles(Lane* line, Strided<const Lane> widened, std::int64_t lines,
                                       const Strip& strip) const {
    const std::int64_t length = strip.columns.size() * cell_;
    const std::int64_t pitch = pitch_;
    const Step* step = strip.scratch[steps_];
    const Shuffle* shuffle = strip.scratch[list_];
    for (std::int64_t i = 0; i < length; i += lanes, ++step) {
      const Vector weights = simd::load<Lane>(&step->weights[0]);
      const auto windows = shuffle->windows;
      const auto indices = [](const Shuffle& s, int side) { return simd::load_bits<Raw>(&s.indices[side]); };
      const std::array first{indices(*shuffle, 0), indices(*shuffle, 1)};
      const auto sweep = [&](std::span<const Shuffle> others) LATHE_INLINE_BODY {
#pragma GCC unroll 4
        for (std::int64_t k = 0; k < lines; ++k) {
          const Lane* const row = widened[k];
          auto left = WindowShuffle::pick(row, windows, first[0]);
          auto right = WindowShuffle::pick(row, windows, first[1]);
          for (const Shuffle& other : others) {
            left |= WindowShuffle::pick(row, other.windows, indices(other, 0));
            right |= WindowShuffle::pick(row, other.windows, indices(other, 1));
          }
          simd::store(line + (k * pitch + i),
                      Blender<Element>::mix(simd::cast<Lane>(left), simd::cast<Lane>(right), weights));
        }
      };
      const int shuffles = step->shuffles;
      shuffles == 1 ? sweep({}) : sweep({shuffle + 1, shuffle + shuffles});
      shuffle += shuffles;
    }
  }

  /// `row` starts at the offset `origin`. A pixel's last vector overlaps the one before, or if it is the only one,
  /// spills into the next pixel.
  template <class Source>
  LATHE_KERNEL void across_pixels(Lane* line, const Source* row, std::int64_t origin, std::span<const Tap> taps) const {
    const std::int64_t cell = cell_;
    const std::int64_t last = std::max<std::int64_t>(cell - lanes, 0);
    for (const Tap& tap : taps) {
      const Source* const left = row + (tap.left - origin);
      const Source* const right = row + (tap.right - origin);
      for_each_overlapping<lanes>(last, [&, weight = Vector(tap.weight)](std::int64_t i) {
        simd::store(line + i,
                    Blender<Element>::mix(fetch(left + i, simd::Whole{}), fetch(right + i, simd::Whole{}), weight));
      });
      line += cell;
    }
  }

  std::int64_t down(Element* y, Range rows, std::int64_t ready, const Strip& strip) const {
    if constexpr (simd::Byte<Element>) {
      if (input_ != output_) return down(RescalingBlender<Element>(input_, output_), y, rows, ready, strip);
    }
    return down(Blender<Element>{}, y, rows, ready, strip);
  }

  /// Makes the first of `rows` whose lines are before `ready`, and returns the next. A row is one run, or one for each
  /// pixel if the output has gaps between them.
  LATHE_KERNEL std::int64_t down(const auto& blender, Element* y, Range rows, std::int64_t ready,
                                 const Strip& strip) const {
    const std::int64_t step = to_.w;
    const std::int64_t runs = step == cell_ ? 1 : strip.columns.size();
    const std::int64_t length = step == cell_ ? strip.columns.size() * cell_ : cell_;
    const auto sweep = [&, table = rows_, stride = to_.h, ring = strip.scratch[ring_]](const auto& write)
                           LATHE_INLINE_BODY {
                             std::int64_t h = rows.begin;
                             for (; h < rows.end && table[h].last_line < ready; ++h) {
                               const Lane* const top = ring + table[h].top;
                               const Lane* const bottom = ring + table[h].bottom;
                               write(h, y + h * stride, [&, weight = Vector(table[h].weight)](std::int64_t i) {
                                 return blender.down(top + i, bottom + i, weight);
                               });
                             }
                             return h;
                           };
    const auto whole = [&](Element* to, std::int64_t first, const auto& result) LATHE_INLINE_BODY {
      for_each_overlapping<width>(length - width, [&](std::int64_t i) {
        simd::expect_stores(to + i);
        simd::store(to + i, result(first + i));
      });
    };
    if (runs == 1 && length >= width)
      return sweep([&](std::int64_t /*h*/, Element* to, const auto& result) { whole(to, 0, result); });

    // A short row may spill into those that this task makes next.
    const std::int64_t spilling = runs == 1 && to_.h == length ? rows.end - (width - 1) / length : 0;
    return sweep([&](std::int64_t h, Element* to, const auto& result) {
      if (h < spilling) return simd::store(to, result(0));
      for (std::int64_t run = 0; run < runs; ++run) {
        length < width ? simd::store(to + run * step, result(run * length), static_cast<int>(length))
                       : whole(to + run * step, run * length, result);
      }
    });
  }

  const Element* x_;
  Element* y_;
  Position from_, to_;  // The strides.
  Shape<NHWC> shape_;   // The output's.
  Quantization input_, output_;
  std::int64_t input_width_;
  std::int64_t planes_, cell_;  // The channels are one or the other.
  bool shuffles_;
  bool widens_;  // Whether rows become lanes in scratch first: to be read past their ends, or because they are reused.

  Partition columns_;
  const Row* rows_ = nullptr;
  const std::int64_t* sources_ = nullptr;  // Each line's offset in a plane of the input.
  const Tap* taps_ = nullptr;
  std::int64_t lines_ = 0;  // In half of the ring: a power of two.
  std::int64_t pitch_ = 0, widened_pitch_ = 0;
  Slot<Lane> ring_, widened_;
  Slot<Step> steps_;
  Slot<Shuffle> list_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
