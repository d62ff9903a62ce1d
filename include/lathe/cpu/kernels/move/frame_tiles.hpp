// Makes the 8-bit pixels of a frame's resized picture, a tile at a time.
//
// Both passes of the filter add up whole rows of lanes, with a transposition between them. So no lane is gathered,
// whatever the factor and the format, and a quarter turn only leaves out the transposition back.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "lathe/cpu/kernels/base/transpose.hpp"
#include "lathe/cpu/runtime/cache_budget.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/ops/convert_frame.hpp"
#include "lathe/simd/short_sums.hpp"
#include "lathe/simd/widen.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Some of the output's pixels, in scratch memory. A vector that starts at any of them may be read and written.
struct PixelTile {
  std::array<std::uint8_t*, 3> channels;
  std::int64_t pitch;
  Range rows, columns;  ///< In the output.
};

/// An `AreaFilter`, worked out for every output.
class TapTable {
 public:
  struct Taps {
    std::int32_t first, count;
    const std::int16_t* weights;
  };

  TapTable() = default;
  TapTable(ScratchPlan& plan, const FramePlacement::Side& side, std::size_t plane)
      : filter_(side.filter(plane)),
        outputs_(side.outputs.size()),
        taps_slot_(plan.add<Taps>(outputs_)),
        weights_slot_(plan.add<std::int16_t>(outputs_ * filter_.most_cells())) {}

  LATHE_KERNEL void fill(Scratch scratch) {
    const AreaFilter filter = filter_;
    Taps* const taps = taps_ = scratch[taps_slot_];
    std::int16_t* next = scratch[weights_slot_];
    for (std::int64_t i = 0; i < outputs_; ++i) {
      const Range cells = filter.cells(i);
      taps[i] = {static_cast<std::int32_t>(cells.begin), static_cast<std::int32_t>(cells.size()), next};
      filter.for_each_cell(i, [&](auto /*cell*/, std::int32_t weight) { *next++ = static_cast<std::int16_t>(weight); });
    }
  }

  const Taps& operator[](std::int64_t output) const { return taps_[output]; }

  /// The cells that some outputs use, which may run either way.
  Range reach(Range outputs) const {
    const Range a = filter_.cells(outputs.begin);
    const Range b = filter_.cells(outputs.end - 1);
    return {std::min(a.begin, b.begin), std::max(a.end, b.end)};
  }

 private:
  AreaFilter filter_{};
  std::int64_t outputs_ = 0;
  Slot<Taps> taps_slot_;
  Slot<std::int16_t> weights_slot_;
  Taps* taps_ = nullptr;
};

/// A tile is a band of the resized picture's rows, before it is turned, by a strip of its columns.
class FrameTiles {
 public:
  FrameTiles(const FrameSpec& spec, const Frame<>& frame, Workers workers, ScratchPlan& own, ScratchPlan& shared)
      : spec_(&spec), planes_(frame.planes()) {
    const auto& [h, w, transposed] = spec.placement;
    bands_ = ceil_div(h.outputs.size(), band);
    // A band of filtered lines and its transpose share the second cache.
    const std::int64_t most = CacheBudget::second.share<std::int16_t>(1, 2) / band;
    const std::int64_t length = std::max(w.pixels.size() * planes_[0].shape().c, w.outputs.size());
    const std::int64_t strips = std::max(ceil_div(length, most), ceil_div(workers.tasks_wanted(), bands_));
    strips_ = Partition(w.outputs.size(), strips, simd::block_bytes);
    for (std::size_t i = 0; i < filters(); ++i) {
      down_[i] = TapTable(shared, h, i);
      across_[i] = TapTable(shared, w, i);
      for (std::int64_t strip = 0; strip < strips_.parts(); ++strip)
        line_pitch_ = std::max(line_pitch_, across_[i].reach(strips_[strip]).size() * planes_[i].shape().c);
    }
    // An odd number of cache lines, so that the lines of a band do not fight over the cache's sets.
    line_pitch_ = round_up(line_pitch_, 64) + 32;
    tile_pitch_ = round_up(strips_.largest(), simd::vector_bytes);
    lines_ = own.add<std::int16_t>(band * line_pitch_);
    columns_ = own.add<std::int16_t>(band * line_pitch_);
    components_ = own.add<std::int16_t>(3 * tile_size());
    pixels_ = own.add<std::uint8_t>(3 * tile_size());
    turned_ = own.add<std::uint8_t>(3 * tile_size());
  }

  void tabulate(Scratch shared) {
    for (std::size_t i = 0; i < filters(); ++i) {
      down_[i].fill(shared);
      across_[i].fill(shared);
    }
  }

  std::int64_t count() const { return bands_ * strips_.parts(); }

  /// No row of a tile is longer.
  std::int64_t widest() const { return std::max<std::int64_t>(tile_pitch_, band); }

  PixelTile make(std::int64_t index, Scratch scratch) const {
    const auto& [h, w, transposed] = spec_->placement;
    const std::int64_t top = index / strips_.parts() * band;
    const Range rows{top, std::min(top + band, h.outputs.size())};
    const Range columns = strips_[index % strips_.parts()];
    for (std::size_t plane = 0; plane < planes_.size(); ++plane) resample(plane, rows, columns, scratch);
    mix_colors(thirds(scratch[pixels_]), thirds(scratch[components_]), columns.size() * band);

    const Range along_h{h.outputs.begin + rows.begin, h.outputs.begin + rows.end};
    const Range along_w{w.outputs.begin + columns.begin, w.outputs.begin + columns.end};
    if (transposed) return {thirds(scratch[pixels_]), band, along_w, along_h};
    for (std::size_t c = 0; c < 3; ++c) {
      Transposer<std::uint8_t>::run({thirds(scratch[turned_])[c], tile_pitch_}, {thirds(scratch[pixels_])[c], band},
                                    round_up(columns.size(), simd::vector_bytes), band);
    }
    return {thirds(scratch[turned_]), tile_pitch_, along_h, along_w};
  }

  /// A part of the letterbox's border, of at most `widest()` columns.
  PixelTile border(Range rows, Range columns, Scratch scratch) const {
    const auto channels = thirds(scratch[pixels_]);
    for (std::size_t c = 0; c < 3; ++c) fill_row(channels[c], spec_->channels[c].fill, columns.size());
    return {channels, 0, rows, columns};
  }

 private:
  using Taps = TapTable::Taps;
  using Plane = Frame<>::Plane;
  static constexpr int lanes = simd::lanes<std::int16_t>;
  /// A tile's rows. Those past the picture's end hold anything.
  static constexpr int band = 32;

  /// Planes of chroma share theirs.
  std::size_t filters() const { return std::min<std::size_t>(planes_.size(), 2); }
  std::int64_t tile_size() const { return band * tile_pitch_ + 2 * simd::vector_bytes; }

  template <class Element>
  std::array<Element*, 3> thirds(Element* first) const {
    return {first, first + tile_size(), first + 2 * tile_size()};
  }

  /// Leaves each of the plane's components as a column of `band` values for each output column.
  void resample(std::size_t index, Range rows, Range columns, Scratch scratch) const {
    const Plane& plane = planes_[index];
    const TapTable& down = down_[std::min<std::size_t>(index, 1)];
    const TapTable& across = across_[std::min<std::size_t>(index, 1)];
    const Range cells = across.reach(columns);
    const std::int64_t channels = plane.shape().c;
    const Strided lines{scratch[lines_], line_pitch_};
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      std::int16_t* const line = lines[row - rows.begin];
      const Strided x{plane.data({.h = down[row].first, .w = cells.begin}), plane.strides().h};
      if (plane.strides().w == channels) {
        filter_down(line, x, down[row], cells.size() * channels);
      } else {
        filter_spaced(line, x, down[row], cells.size(), channels, plane.strides().w);
      }
    }
    transpose_matrix<std::int16_t>({scratch[columns_], band}, lines, band,
                                   round_up(cells.size() * channels, simd::block_lanes<std::int16_t>));
    for (std::int64_t c = 0; c < std::min<std::int64_t>(channels, 3); ++c) {
      filter_across(thirds(scratch[components_])[index + static_cast<std::size_t>(c)],
                    {scratch[columns_] + c * band, channels * band}, cells.begin,
                    {&across[columns.begin], static_cast<std::size_t>(columns.size())});
    }
  }

  /// Stores `vectors` of the weighted sum of some rows. `load(address)` reads one vector of a row.
  template <int vectors, int shift, class Element>
  LATHE_INLINE static void weigh(std::int16_t* y, Strided<const Element> x, const Taps taps, const auto& load) {
    simd::Array<simd::ShortSums, vectors> sums;
    simd::unroll<vectors>([&](int v) { sums[v] = simd::ShortSums(1 << (shift - 1)); });
    int k = 0;
    for (; k + 1 < taps.count; k += 2) {
      keep_rolled();
      simd::unroll<vectors>(
          [&](int v) { sums[v].add(load(x[k] + v * lanes), load(x[k + 1] + v * lanes), taps.weights + k); });
    }
    if (k < taps.count) simd::unroll<vectors>([&](int v) { sums[v].add(load(x[k] + v * lanes), taps.weights + k); });
    simd::unroll<vectors>([&](int v) { simd::store(y + v * lanes, sums[v].template shifted<shift>()); });
  }

  LATHE_KERNEL static void filter_down(std::int16_t* y, Strided<const std::uint8_t> x, Taps taps, std::int64_t length) {
    constexpr int shift = frame_weight_bits - frame_value_bits;
    std::int64_t done = 0;
    for (; done + 4 * lanes <= length; done += 4 * lanes)
      weigh<4, shift>(y + done, x.from(0, done), taps, [](const auto* from) { return simd::load<std::int16_t>(from); });
    simd::for_each_vector<std::int16_t>(length - done, [&](std::int64_t i, auto count) {
      weigh<1, shift>(y + done + i, x.from(0, done + i), taps,
                      [&](const auto* from) { return simd::load<std::int16_t>(from, count); });
    });
  }

  /// The same for cells that are `step` apart. What lies between them is not ours to read.
  LATHE_KERNEL static void filter_spaced(std::int16_t* y, Strided<const std::uint8_t> x, Taps taps, std::int64_t cells,
                                         std::int64_t channels, std::int64_t step) {
    constexpr int shift = frame_weight_bits - frame_value_bits;
    for (std::int64_t c = 0; c < channels; ++c) {
      for (std::int64_t cell = 0; cell < cells; ++cell) {
        std::int32_t sum = 1 << (shift - 1);
        for (int k = 0; k < taps.count; ++k) sum += taps.weights[k] * x[k][cell * step + c];
        y[cell * channels + c] = static_cast<std::int16_t>(sum >> shift);
      }
    }
  }

  /// `x` starts at the cell `origin`.
  LATHE_KERNEL static void filter_across(std::int16_t* y, Strided<const std::int16_t> x, std::int64_t origin,
                                         std::span<const Taps> columns) {
    for (const Taps& taps : columns) {
      weigh<band / lanes, frame_weight_bits>(y, x.from(taps.first - origin, 0), taps,
                                             [](const auto* from) { return simd::load<std::int16_t>(from); });
      y += band;
    }
  }

  LATHE_KERNEL void mix_colors(std::array<std::uint8_t*, 3> y, std::array<std::int16_t*, 3> x,
                               std::int64_t count) const {
    const auto channels = spec_->channels;
    for (std::int64_t i = 0; i < count; i += 2 * lanes) {
      simd::Array<simd::Array<simd::Shorts, 3>, 2> v;
      simd::unroll<6>([&](int k) {
        v[k / 3][k % 3] = simd::load<std::int16_t>(x[static_cast<std::size_t>(k % 3)] + i + k / 3 * lanes);
      });
      simd::unroll<3>([&](std::size_t c) {
        const ColorFormula& formula = channels[c].formula;
        const auto half = [&](const simd::Array<simd::Shorts, 3>& components) LATHE_INLINE_BODY {
          simd::ShortSums sums(formula.offset);
          sums.add(components[0], components[1], formula.factors.data());
          sums.add(components[2], &formula.factors[2]);
          return sums.shifted<16>() >> (ColorFormula::shift - 16);
        };
        simd::store(y[c] + i, simd::saturate_shorts<std::uint8_t>(half(v[0]), half(v[1])));
      });
    }
  }

  const FrameSpec* spec_;
  std::span<const Plane> planes_;
  std::array<TapTable, 2> down_, across_;
  std::int64_t bands_ = 0;
  Partition strips_;
  std::int64_t line_pitch_ = 0, tile_pitch_ = 0;
  Slot<std::int16_t> lines_, columns_, components_;
  Slot<std::uint8_t> pixels_, turned_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
