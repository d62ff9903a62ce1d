#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "lathe/cpu/kernels/base/row_staging.hpp"
#include "lathe/cpu/kernels/conv/patch_block.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Patches as the columns of the right operand, for NCHW. The block lies in one image.
template <class Scheme>
class ColumnPacker {
  using T = typename Scheme::Type;
  using Dot = typename Scheme::Dot;

 public:
  using Element = typename T::storage;

  /// What a row of the panel and of `lines` must hold.
  static std::int64_t room(std::int64_t pixels) {
    return round_up(pixels, simd::lanes<typename Dot::Activation>) + simd::lanes<Element>;
  }

  /// The rows of `lines`, where values are gathered before they are converted and interleaved.
  static constexpr std::int64_t batch = 32;

  [[gnu::noinline]] static void pack(const PatchBlock<Scheme>& block, Strided<typename Dot::Word> panel,
                                     Strided<Element> lines) {
    const std::int64_t depth = block.depth.size();
    if (block.pointwise()) {
      const Strided<const Element> planes{block.x.at(block.first_pixel()) + block.depth.begin * block.x.strides.c,
                                          block.x.strides.c};
      return interleave(block, planes, depth, block.x.readable(planes[depth - 1], block.pixels.size()), panel);
    }
    const bool shifts = taps_shift_planes(block);
    auto cursor = block.first();
    for (std::int64_t k = 0, count = 0; k < depth; k += count) {
      const auto words = panel.from(k / Dot::values_per_word, 0);
      count = shifts ? pack_shifted(block, cursor, depth - k, words, lines.data) : 0;
      if (count > 0) continue;
      count = std::min(shifts ? Dot::values_per_word : batch, depth - k);
      if constexpr (Scheme::elements_are_words) {
        gather(block, cursor, count, words);
      } else {
        gather(block, cursor, count, lines);
        interleave(block, lines, count, lines.stride, words);
      }
    }
  }

 private:
  using Cursor = typename PatchBlock<Scheme>::Cursor;
  using Activation = typename Dot::Activation;
  static constexpr int lanes = simd::lanes<Activation>;

  /// The real cells that one tap reads for the block's pixels, as up to three rectangles: a first row, whole rows and
  /// a last row. They are the same in every channel.
  class Tap {
   public:
    Tap(const PatchBlock<Scheme>& block, const Position& first, std::int64_t ky, std::int64_t kx) {
      const WindowAxis& h = block.window.h;
      const WindowAxis& w = block.window.w;
      const Range real_rows = h.real_outputs(ky);
      const Range real_columns = w.real_outputs(kx);
      const auto add = [&](Range rows, Range columns) {
        rows = {std::max(rows.begin, real_rows.begin), std::min(rows.end, real_rows.end)};
        columns = {std::max(columns.begin, real_columns.begin), std::min(columns.end, real_columns.end)};
        if (rows.empty() || columns.empty()) return;
        pieces_[count_++] = {(rows.begin - first.h) * w.output + columns.begin - first.w,
                             h.cell(rows.begin, ky) * block.x.strides.h + w.cell(columns.begin, kx), rows.size(),
                             columns.size()};
        padded_ -= rows.size() * columns.size();
      };
      padded_ = block.pixels.size();
      const std::int64_t end = first.w + block.pixels.size();
      const Range whole{first.h + (first.w > 0 ? 1 : 0), first.h + end / w.output};
      if (first.w > 0) add({first.h, first.h + 1}, {first.w, end});
      add(whole, {0, w.output});
      if (whole.end >= whole.begin) add({whole.end, whole.end + 1}, {0, end % w.output});
    }

    /// A line for each of `count` planes.
    void gather(const PatchBlock<Scheme>& block, const Element* plane, std::int64_t count,
                Strided<Element> lines) const {
      const Element padding = block.encoding.stored_zero();
      for (std::int64_t i = 0; padded_ > 0 && i < count; ++i) fill_line(lines[i], block.pixels.size(), padding);
      for (int i = 0; i < count_; ++i) {
        const Piece& piece = pieces_[i];
        stage_rows<Element>({lines.data + piece.to, block.window.w.output, plane + piece.from,
                             std::min(block.window.h.stride, block.window.h.input) * block.x.strides.h, piece.rows,
                             piece.columns, block.window.w.stride, block.x.end, padding, count, lines.stride,
                             block.x.strides.c});
      }
    }

    /// All ones for each pixel that reads a real cell, and zeros for the others.
    void mark(const PatchBlock<Scheme>& block, Activation* mask) const {
      fill_line(mask, block.pixels.size(), Activation{});
      for (int i = 0; i < count_; ++i) {
        const Piece& piece = pieces_[i];
        for (std::int64_t row = 0; row < piece.rows; ++row)
          fill_row(as_bits(mask + piece.to + row * block.window.w.output), ones, piece.columns);
      }
    }

   private:
    static constexpr auto ones = std::numeric_limits<simd::Bits<Activation>>::max();
    struct Piece {
      std::int64_t to, from, rows, columns;
    };
    simd::Array<Piece, 3> pieces_{};
    int count_ = 0;
    std::int64_t padded_ = 0;
  };

  static void advance(const PatchBlock<Scheme>& block, Cursor& cursor, std::int64_t channels) {
    cursor.c += channels;
    if (cursor.c == block.channels) cursor = block.at_tap(cursor.ky, cursor.kx + 1);
  }

  /// Fills `count` lines from `cursor` on, and moves it past them.
  static void gather(const PatchBlock<Scheme>& block, Cursor& cursor, std::int64_t count, Strided<Element> lines) {
    const Position pixel = block.first_pixel();
    for (std::int64_t k = 0; k < count;) {
      const std::int64_t planes = std::min(block.channels - cursor.c, count - k);
      Tap(block, pixel, cursor.ky, cursor.kx)
          .gather(block, block.x.at({.n = pixel.n, .c = cursor.c}), planes, lines.from(k, 0));
      k += planes;
      advance(block, cursor, planes);
    }
  }

  /// If a layer keeps the width of dense planes, the cells under a tap are a stretch of the plane, however many rows
  /// it spans, but for those that a mask takes out. The mask pays for itself over a few words.
  static bool taps_shift_planes(const PatchBlock<Scheme>& block) {
    const auto& [h, w] = block.window;
    return h.stride == 1 && w.stride == 1 && w.output == w.input && block.x.end != nullptr &&
           block.channels % Dot::values_per_word == 0 && block.channels >= 8;
  }

  /// Packs at most `most` lines of the cursor's tap that way, as far as their stretches lie inside the view. Returns
  /// how many, and moves the cursor past them.
  static std::int64_t pack_shifted(const PatchBlock<Scheme>& block, Cursor& cursor, std::int64_t most,
                                   Strided<typename Dot::Word> panel, Element* spare) {
    const Position pixel = block.first_pixel();
    const Position& strides = block.x.strides;
    const std::int64_t length = round_up(block.pixels.size(), lanes);
    const std::int64_t first = pixel.n * strides.n + cursor.c * strides.c +
                               block.window.h.cell(pixel.h, cursor.ky) * block.window.w.input +
                               block.window.w.cell(pixel.w, cursor.kx);
    const std::int64_t slack = block.x.end - block.x.data - length - first;
    if (first < 0 || slack < 0) return 0;
    const std::int64_t count = std::min(
        {block.channels - cursor.c, most, (slack / strides.c + 1) / Dot::values_per_word * Dot::values_per_word});
    if (count == 0) return 0;
    auto* const mask = reinterpret_cast<Activation*>(spare);
    Tap(block, pixel, cursor.ky, cursor.kx).mark(block, mask);
    interleave_masked(block, {block.x.data + first, strides.c}, count, mask, panel);
    advance(block, cursor, count);
    return count;
  }

  /// Stores a vector from each of a word's lines.
  template <class Line>
  LATHE_INLINE static void put(typename Dot::Word* words, const Line& line) {
    simd::Array<simd::Vec<Activation>, Dot::values_per_word> values;
    simd::unroll<Dot::values_per_word>([&](int d) { values[d] = line(d); });
    const auto packed = Dot::interleave(values);
    simd::unroll<Dot::values_per_word>([&](int d) { simd::store(words + d * simd::lanes<float>, packed[d]); });
  }

  LATHE_KERNEL static void interleave_masked(const PatchBlock<Scheme>& block, Strided<const Element> lines,
                                             std::int64_t count, const Activation* mask,
                                             Strided<typename Dot::Word> panel) {
    const auto encode = block.encoding.function();
    const simd::Vec<Activation> padding(static_cast<Activation>(block.encoding.zero()));
    const std::int64_t pixels = block.pixels.size();
    for (std::int64_t k = 0; k < count; k += Dot::values_per_word, panel.data = panel[1]) {
      for (std::int64_t i = 0; i < pixels; i += lanes) {
        const auto real = simd::load_bits<Activation>(mask + i);
        put(panel.data + i, [&](int d) {
          const auto v = encode(simd::load<Activation>(lines[k + d] + i));
          return Dot::values_per_word < 4 ? v & real : padding ^ ((v ^ padding) & real);
        });
      }
    }
  }

  /// `readable` elements exist from the start of each line. What fills a last word meets a weight of zero.
  LATHE_KERNEL static void interleave(const PatchBlock<Scheme>& block, Strided<const Element> lines, std::int64_t count,
                                      std::int64_t readable, Strided<typename Dot::Word> panel) {
    const auto encode = block.encoding.function();
    const std::int64_t pixels = block.pixels.size();
    const std::int64_t whole = std::min(round_up(pixels, lanes), readable) - lanes;
    for (std::int64_t k = 0; k < count; k += Dot::values_per_word, panel.data = panel[1]) {
      std::int64_t i = 0;
      for (; k + Dot::values_per_word <= count && i <= whole; i += lanes)
        put(panel.data + i, [&](int d) { return encode(simd::load<Activation>(lines[k + d] + i)); });
      for (; i < pixels; i += lanes) {
        put(panel.data + i, [&](int d) {
          const Element* const line = lines[std::min(k + d, count - 1)];
          return encode(simd::load_up_to<Activation>(line + i, k + d < count ? readable - i : 0));
        });
      }
    }
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
