// Bilinear resampling. Output rows that lie between the same two input rows form a band, and share the work along the
// width: that stays in registers, and each of the rows blends it once more.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "lathe/cpu/kernels/line_gather.hpp"
#include "lathe/cpu/runtime/nest.hpp"
#include "lathe/ops/resize.hpp"
#include "lathe/simd/arithmetic.hpp"
#include "lathe/simd/widen.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Element>
struct Blender {
  using Lane = float;

  static Lane weight(const Blend& blend) { return blend.weight(); }

  LATHE_INLINE static simd::Floats across(simd::Floats a, simd::Floats b, simd::Floats weight) {
    return simd::fma(b, weight, a * (simd::Floats(1) - weight));
  }

  LATHE_INLINE static void store(Element* y, simd::Floats top, simd::Floats bottom, simd::Floats weight, auto count) {
    simd::store(y, across(top, bottom, weight), count);
  }
};

/// Bytes get seven fractional bits, with which a difference of two still fits 16.
template <simd::Byte Element>
struct Blender<Element> {
  using Lane = std::int16_t;

  static Lane weight(const Blend& blend) { return blend.steps(); }

  LATHE_INLINE static simd::Shorts across(simd::Shorts a, simd::Shorts b, simd::Shorts weight) {
    return (a << 7) + simd::scale_shorts((b - a) << 7, weight);
  }

  LATHE_INLINE static void store(Element* y, simd::Shorts top, simd::Shorts bottom, simd::Shorts weight, auto count) {
    const simd::Shorts fine = top + simd::scale_shorts(bottom - top, weight);
    const auto bytes = simd::narrow_shorts<Element>(simd::scale_shorts(fine, simd::Shorts(Lane{256})));
    if constexpr (std::is_same_v<decltype(count), int>) {
      simd::store(y, bytes, count);
    } else {
      simd::store_first<simd::lanes<Lane>>(y, simd::cast<std::uint8_t>(bytes));
    }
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
    // Pixels narrower than a vector are first laid out as the output's are, which makes a whole row one pixel.
    const bool gathers = cell_ < lanes && to_.w == cell_;
    Launch launch(cpu, gathers ? "bilinear along rows" : "bilinear", 8 * static_cast<double>(shape_.size()));
    const Partition columns = Partition::at_most(shape_.w, gathers ? most_gathered / cell_ : shape_.w);

    ScratchPlan shared;
    const auto taps = shared.add<Tap>(shape_.w);
    const auto bands = shared.add<Band>(shape_.h);
    const auto weights = shared.add<Lane>(shape_.h);
    ScratchPlan own;
    if (gathers) {
      half_ = round_up(columns.largest() * cell_, simd::lanes<Element>);
      room_ = {own, std::int64_t{sizeof(Element)}, 2 * columns.largest() + 2, 2 * half_};
      lines_ = std::clamp<std::int64_t>(8192 / (half_ * std::int64_t{sizeof(Element)}) / 4 * 4, 8, most_lines);
      gathered_ = own.add<Element>(lines_ * 2 * half_);
      column_weights_ = own.add<Lane>(half_);
    }
    const Scratch tables = launch.reserve(own, shared);
    tabulate(samplings, tables[taps], tables[bands], tables[weights]);

    const Partition items(shape_.n * planes_ * band_count_, ceil_div(launch.tasks_wanted(), columns.parts()));
    launch.run(items.parts() * columns.parts(), [&](std::int64_t task, Scratch scratch) {
      const Range part = items[task / columns.parts()];
      gathers ? along_rows(part, columns[task % columns.parts()], scratch) : along_channels(part);
    });
  }

 private:
  using Lane = typename Blender<Element>::Lane;
  using Vector = simd::Vec<Lane>;
  static constexpr int lanes = simd::lanes<Lane>;
  static constexpr std::int64_t most_gathered = LineGather::most_bytes / 2 / std::int64_t{sizeof(Element)};
  static constexpr std::int64_t most_lines = 32;

  /// `first` and `second` are offsets in the input.
  struct Tap {
    std::int64_t first, second;
    Lane weight;
  };

  struct Band {
    std::int64_t first, second;
    Range rows;
  };

  /// One band of one plane, with the plane's place added.
  struct Item {
    std::int64_t top, bottom;
    Element* y;
    Range rows;
  };

  /// Steps through the bands of all the planes.
  class Cursor {
   public:
    Cursor(const Bilinear& owner, std::int64_t item)
        : owner_(&owner), plane_(item / owner.band_count_), band_(item % owner.band_count_) {
      enter_plane();
    }

    Item next() {
      if (band_ == owner_->band_count_) {
        band_ = 0;
        ++plane_;
        enter_plane();
      }
      const Band& band = owner_->bands_[band_++];
      return {x_ + band.first, x_ + band.second, owner_->y_ + (y_ + band.rows.begin * owner_->to_.h), band.rows};
    }

   private:
    void enter_plane() {
      const std::int64_t n = plane_ / owner_->planes_;
      const std::int64_t c = plane_ % owner_->planes_;
      x_ = n * owner_->from_.n + c * owner_->from_.c;
      y_ = n * owner_->to_.n + c * owner_->to_.c;
    }

    const Bilinear* owner_;
    std::int64_t plane_, band_, x_ = 0, y_ = 0;
  };

  void tabulate(const Samplings& samplings, Tap* taps, Band* bands, Lane* weights) {
    for (std::int64_t w = 0; w < shape_.w; ++w) {
      const Blend blend = samplings.w.blend(w);
      taps[w] = {blend.first * from_.w, blend.second * from_.w, Blender<Element>::weight(blend)};
    }
    for (std::int64_t h = 0; h < shape_.h; ++h) {
      const Blend blend = samplings.h.blend(h);
      const Band band{blend.first * from_.h, blend.second * from_.h, {h, h}};
      if (h == 0 || band.first != bands[band_count_ - 1].first || band.second != bands[band_count_ - 1].second)
        bands[band_count_++] = band;
      ++bands[band_count_ - 1].rows.end;
      weights[h] = Blender<Element>::weight(blend);
    }
    taps_ = taps;
    bands_ = bands;
    row_weights_ = weights;
  }

  /// `length` neighbouring elements of each row of a band, from the four corners. The last vector overlaps.
  template <class Weight>
  LATHE_INLINE static void blend(Strided<Element> y, const Lane* row_weights, std::int64_t rows,
                                 const simd::Array<const Element*, 4>& corners, std::int64_t length,
                                 const Weight& column_weight) {
    const auto one = [&](std::int64_t i, auto count) LATHE_INLINE_BODY {
      const auto corner = [&](int k) { return simd::load<Lane>(corners[k] + i, count); };
      const Vector weight = column_weight(i);
      const Vector top = Blender<Element>::across(corner(0), corner(1), weight);
      const Vector bottom = Blender<Element>::across(corner(2), corner(3), weight);
      for (std::int64_t row = 0; row < rows; ++row)
        Blender<Element>::store(y[row] + i, top, bottom, Vector(row_weights[row]), count);
    };
    if (length < lanes) return one(0, static_cast<int>(length));
    for (std::int64_t i = 0; i < length; i += lanes) one(std::min(i, length - lanes), simd::Whole{});
  }

  LATHE_KERNEL void along_channels(Range items) const {
    Cursor cursor(*this, items.begin);
    for (std::int64_t left = items.size(); left > 0; --left) {
      const Item item = cursor.next();
      const Element* const top = x_ + item.top;
      const Element* const bottom = x_ + item.bottom;
      for (std::int64_t w = 0; w < shape_.w; ++w) {
        const Tap& tap = taps_[w];
        blend({item.y + w * to_.w, to_.h}, row_weights_ + item.rows.begin, item.rows.size(),
              {top + tap.first, top + tap.second, bottom + tap.first, bottom + tap.second}, cell_,
              [weight = Vector(tap.weight)](std::int64_t /*i*/) { return weight; });
      }
    }
  }

  /// A gathered line has the left neighbour of each output element, and `half_` further on the right one.
  LineGather describe_line(Range columns, Scratch scratch) const {
    LineGather line(room_, scratch);
    const std::int64_t length = columns.size() * cell_;
    for (const bool right : {false, true}) {
      std::int64_t to = right ? half_ : 0;
      for (std::int64_t w = columns.begin; w < columns.end; ++w, to += cell_)
        line.add(to, right ? taps_[w].second : taps_[w].first, cell_);
      if (length < half_) line.add(to, -1, half_ - length);
    }
    line.prepare(solid_);
    for (std::int64_t i = 0; i < half_; ++i)
      scratch[column_weights_][i] = taps_[std::min(columns.begin + i / cell_, columns.end - 1)].weight;
    return line;
  }

  void along_rows(Range items, Range columns, Scratch scratch) const {
    const LineGather line = describe_line(columns, scratch);
    std::array<LineGather::Line, most_lines> lines;
    std::array<Item, 2 * most_lines> batch;
    Cursor cursor(*this, items.begin);
    for (std::int64_t left = items.size(); left > 0;) {
      // Bands go down the input, so a row that is there already is one of the last two.
      std::size_t line_count = 0;
      const auto gathered = [&](std::int64_t row) {
        for (std::size_t i = line_count; i > 0 && i + 2 > line_count; --i) {
          if (lines[i - 1].from == row) return lines[i - 1].to;
        }
        lines[line_count] = {row, static_cast<std::int64_t>(line_count) * 2 * half_};
        return lines[line_count++].to;
      };
      std::size_t count = 0;
      for (; left > 0 && count < batch.size() && static_cast<std::int64_t>(line_count) + 2 <= lines_; --left) {
        const Item item = cursor.next();
        batch[count++] = {gathered(item.top), gathered(item.bottom), item.y + columns.begin * cell_, item.rows};
      }
      line.copy(scratch[gathered_], x_, {lines.data(), line_count});
      blend_rows({batch.data(), count}, columns.size() * cell_, scratch);
    }
  }

  LATHE_KERNEL void blend_rows(std::span<const Item> items, std::int64_t length, Scratch scratch) const {
    for (const Item& item : items) {
      const Element* const top = scratch[gathered_] + item.top;
      const Element* const bottom = scratch[gathered_] + item.bottom;
      blend({item.y, to_.h}, row_weights_ + item.rows.begin, item.rows.size(),
            {top, top + half_, bottom, bottom + half_}, length,
            [weights = scratch[column_weights_]](std::int64_t i) { return simd::load<Lane>(weights + i); });
    }
  }

  const Element* x_;
  Element* y_;
  Position from_, to_;  // The strides.
  Shape<NHWC> shape_;   // The output's.
  std::int64_t solid_;
  std::int64_t planes_, cell_;  // The channels are one or the other.

  const Tap* taps_ = nullptr;
  const Band* bands_ = nullptr;
  const Lane* row_weights_ = nullptr;
  std::int64_t band_count_ = 0;

  // For `along_rows`.
  std::int64_t half_ = 0, lines_ = 0;
  LineGather::Room room_;
  Slot<Element> gathered_;
  Slot<Lane> column_weights_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
