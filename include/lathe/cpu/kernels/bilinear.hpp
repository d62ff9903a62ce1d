// Bilinear resampling in two passes. Input rows are resampled along the width into a small ring of lines, each once,
// and every output row is a blend of two of those.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "lathe/cpu/kernels/line_gather.hpp"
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

  LATHE_INLINE static simd::Floats across(simd::Floats a, simd::Floats b, simd::Floats weight) {
    return simd::fma(b, weight, a * (simd::Floats(1) - weight));
  }

  LATHE_INLINE static simd::Floats down(const Lane* top, const Lane* bottom, simd::Floats weight) {
    return across(simd::load<Lane>(top), simd::load<Lane>(bottom), weight);
  }
};

/// Bytes get seven fractional bits, with which a difference of two still fits 16, and half a step for the rounding.
template <simd::Byte Element>
struct Blender<Element> {
  using Lane = std::int16_t;
  static constexpr int width = simd::vector_bytes;

  static Lane weight(const Blend& blend) { return blend.steps(); }

  LATHE_INLINE static simd::Shorts across(simd::Shorts a, simd::Shorts b, simd::Shorts weight) {
    return (a << 7) + simd::scale_shorts((b - a) << 7, weight) + simd::Shorts(Lane{64});
  }

  LATHE_INLINE static simd::Bytes down(const Lane* top, const Lane* bottom, simd::Shorts weight) {
    const auto half = [&](int first) {
      const simd::Shorts a = simd::load<Lane>(top + first);
      const simd::Shorts fine = a + simd::scale_shorts(simd::load<Lane>(bottom + first) - a, weight);
      return simd::cast<std::uint8_t>(fine + fine);  // The result is the upper byte.
    };
    return simd::unzip(half(0), half(simd::lanes<Lane>))[1];
  }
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
        solid_(solid_elements(input)),
        planes_(output.order.back() == Axis::c ? 1 : shape_.c),
        cell_(shape_.c / planes_) {}

  void run(Cpu& cpu, const Samplings& samplings) {
    Launch launch(cpu, narrow() ? "bilinear along rows" : "bilinear", 8 * static_cast<double>(shape_.size()));
    // Wide pixels go in long stretches, which memory likes. Their ring still fits the second cache.
    const std::int64_t most = narrow() ? LineGather::most_bytes / 2 / element_bytes : 16384;
    const Partition columns = Partition::at_most(shape_.w, most / cell_);

    ScratchPlan shared;
    const auto row_taps = shared.add<Tap>(shape_.h);
    const auto column_taps = shared.add<Tap>(shape_.w);
    const Scratch tables = launch.reserve(plan_scratch(columns.largest()), shared);
    row_taps_ = tabulate(samplings.h, shape_.h, from_.h, tables[row_taps]);
    column_taps_ = tabulate(samplings.w, shape_.w, from_.w, tables[column_taps]);

    const Partition rows(shape_.n * planes_ * shape_.h, ceil_div(launch.tasks_wanted(), columns.parts()));
    launch.run(rows.parts() * columns.parts(), [&](std::int64_t task, Scratch scratch) {
      run_task(rows[task / columns.parts()], columns[task % columns.parts()], scratch);
    });
  }

 private:
  using Lane = typename Blender<Element>::Lane;
  using Vector = simd::Vec<Lane>;
  static constexpr int lanes = simd::lanes<Lane>;
  static constexpr std::int64_t element_bytes = sizeof(Element);
  static constexpr std::int64_t most_lines = 32;

  /// `first` and `second` are offsets in the input.
  struct Tap {
    std::int64_t first, second;
    Lane weight;
  };

  /// An output row, between two lines of the ring.
  struct Row {
    Element* y;
    const Lane *top, *bottom;
    Lane weight;
  };

  /// Pixels narrower than a vector have their neighbours gathered first, so that a whole row can go as one pixel does.
  bool narrow() const { return cell_ < lanes; }

  ScratchPlan plan_scratch(std::int64_t columns) {
    ScratchPlan plan;
    pitch_ = round_up(columns * cell_, simd::lanes<Element>);
    lines_ = narrow() ? std::clamp<std::int64_t>(1024 / pitch_ * 4, 4, most_lines) : 2;
    ring_ = plan.add<Lane>((lines_ + 2) * pitch_ + simd::lanes<Element>);
    if (narrow()) {
      room_ = {plan, element_bytes, 2 * columns + 2, 2 * pitch_};
      gathered_ = plan.add<Element>(lines_ * 2 * pitch_);
      weights_ = plan.add<Lane>(pitch_);
    }
    return plan;
  }

  static const Tap* tabulate(const Sampling& sampling, std::int64_t count, std::int64_t stride, Tap* taps) {
    for (std::int64_t i = 0; i < count; ++i) {
      const Blend blend = sampling.blend(i);
      taps[i] = {blend.first * stride, blend.second * stride, Blender<Element>::weight(blend)};
    }
    return taps;
  }

  /// A gathered line has the left neighbour of each output element, and `pitch_` further on the right one.
  void describe_line(LineGather& line, Range columns, Lane* weights) const {
    const std::int64_t length = columns.size() * cell_;
    for (const bool right : {false, true}) {
      std::int64_t to = right ? pitch_ : 0;
      for (std::int64_t w = columns.begin; w < columns.end; ++w, to += cell_)
        line.add(to, right ? column_taps_[w].second : column_taps_[w].first, cell_);
      if (length < pitch_) line.add(to, -1, pitch_ - length);
    }
    line.prepare(solid_);
    for (std::int64_t w = columns.begin; w < columns.end; ++w)
      weights = std::fill_n(weights, cell_, column_taps_[w].weight);
    std::fill_n(weights, pitch_ - length, Lane{});
  }

  /// `rows` counts through all the planes. They go in batches that need at most `lines_` new lines.
  void run_task(Range rows, Range columns, Scratch scratch) const {
    LineGather gather(room_, scratch);
    if (narrow()) describe_line(gather, columns, scratch[weights_]);
    std::array<Line, most_lines> fresh;  // From the input to `gathered_`.
    std::array<Lane*, most_lines> places;
    std::array<Row, 4 * most_lines> batch;
    std::size_t lines = 0;
    std::size_t count = 0;
    const auto flush = [&] {
      if (narrow()) gather.copy(scratch[gathered_], x_, {fresh.data(), lines});
      for (std::size_t i = 0; i < lines; ++i) {
        narrow() ? across_gathered(places[i], scratch[gathered_] + fresh[i].to, scratch[weights_])
                 : across_pixels(places[i], x_ + fresh[i].from, columns);
      }
      down({batch.data(), count}, columns.size());
      lines = count = 0;
    };

    // Rows go down the input, so one that is in the ring already is one of the last two.
    Line older{-1, 0};
    Line newer{-1, 0};
    const auto line_of = [&, ring = scratch[ring_]](std::int64_t from) {
      if (from == older.from) return ring + older.to;
      if (from != newer.from) {
        older = std::exchange(newer, {from, newer.to == (lines_ + 1) * pitch_ ? 0 : newer.to + pitch_});
        fresh[lines] = {from, static_cast<std::int64_t>(lines) * 2 * pitch_};
        places[lines++] = ring + newer.to;
      }
      return ring + newer.to;
    };
    for (std::int64_t plane = rows.begin / shape_.h; plane * shape_.h < rows.end; ++plane) {
      const std::int64_t from = plane / planes_ * from_.n + plane % planes_ * from_.c;
      Element* const to = y_ + (plane / planes_ * to_.n + plane % planes_ * to_.c + columns.begin * to_.w);
      const std::int64_t end = std::min(rows.end - plane * shape_.h, shape_.h);
      for (std::int64_t h = std::max<std::int64_t>(rows.begin - plane * shape_.h, 0); h < end; ++h) {
        const Tap tap = row_taps_[h];
        const bool has_top = from + tap.first == older.from || from + tap.first == newer.from;
        const bool has_bottom = tap.second == tap.first || (has_top && from + tap.second == newer.from);
        const std::int64_t needed = (has_top ? 0 : 1) + (has_bottom ? 0 : 1);
        if (count == batch.size() || static_cast<std::int64_t>(lines) + needed > lines_) flush();
        batch[count++] = {to + h * to_.h, line_of(from + tap.first), line_of(from + tap.second), tap.weight};
      }
    }
    flush();
  }

  LATHE_KERNEL void across_gathered(Lane* line, const Element* left, const Lane* weights) const {
    for (std::int64_t i = 0, pitch = pitch_; i < pitch; i += lanes) {
      simd::store(line + i, Blender<Element>::across(simd::load<Lane>(left + i), simd::load<Lane>(left + pitch + i),
                                                     simd::load<Lane>(weights + i)));
    }
  }

  /// A pixel's last vector overlaps the one before.
  LATHE_KERNEL void across_pixels(Lane* line, const Element* row, Range columns) const {
    const std::int64_t cell = cell_;
    for (const Tap tap : std::span(column_taps_ + columns.begin, column_taps_ + columns.end)) {
      const auto one = [&, weight = Vector(tap.weight)](std::int64_t i) {
        simd::store(line + i, Blender<Element>::across(simd::load<Lane>(row + tap.first + i),
                                                       simd::load<Lane>(row + tap.second + i), weight));
      };
      for (std::int64_t i = 0; i < cell - lanes; i += lanes) one(i);
      one(cell - lanes);
      line += cell;
    }
  }

  /// A row is one run, or one for each pixel if the output has gaps between them.
  LATHE_KERNEL void down(std::span<const Row> rows, std::int64_t columns) const {
    constexpr int width = Blender<Element>::width;
    const std::int64_t step = to_.w;
    const std::int64_t runs = step == cell_ ? 1 : columns;
    const std::int64_t length = step == cell_ ? columns * cell_ : cell_;
    for (Row row : rows) {
      const auto one = [&, weight = Vector(row.weight)](std::int64_t i, auto count) {
        simd::store(row.y + i, Blender<Element>::down(row.top + i, row.bottom + i, weight), count);
      };
      for (std::int64_t left = runs;; row = {row.y + step, row.top + length, row.bottom + length, row.weight}) {
        for (std::int64_t i = 0; i < length - width; i += width) one(i, simd::Whole{});
        length < width ? one(0, static_cast<int>(length)) : one(length - width, simd::Whole{});
        if (--left == 0) break;
      }
    }
  }

  const Element* x_;
  Element* y_;
  Position from_, to_;  // The strides.
  Shape<NHWC> shape_;   // The output's.
  std::int64_t solid_;
  std::int64_t planes_, cell_;  // The channels are one or the other.

  const Tap *row_taps_ = nullptr, *column_taps_ = nullptr;
  std::int64_t pitch_ = 0, lines_ = 0;
  Slot<Lane> ring_, weights_;
  Slot<Element> gathered_;
  LineGather::Room room_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
