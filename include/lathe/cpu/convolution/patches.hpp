// Packs one cache-sized block of a convolution's patch matrix, which never exists as a whole. A patch runs (ky, kx, c).
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>

#include "lathe/cpu/convolution/gemm_tiles.hpp"
#include "lathe/cpu/convolution/image.hpp"
#include "lathe/cpu/convolution/lines.hpp"
#include "lathe/simd/blocks.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// How stored values become a dot's activations: by a subtraction, which for bytes wraps.
template <class T, class Dot>
struct Encoding {
  using Element = typename T::storage;
  using Activation = typename Dot::Activation;

  std::int32_t zero_point = 0;

  /// 16 bits have room to take off the zero point. Bytes only move to the range that the instruction wants.
  std::int32_t offset() const {
    if constexpr (Dot::depth < 4) return zero_point;
    return (std::is_signed_v<Element> ? 0 : 128) - (std::is_signed_v<Activation> ? 0 : 128);
  }

  /// The real value 0, stored and encoded.
  Element stored_zero() const { return static_cast<Element>(static_cast<Bias<T>>(zero_point)); }
  std::int32_t zero() const { return zero_point - offset(); }

  auto function() const {
    return [shift = simd::Vec<Activation>(static_cast<Activation>(offset()))](simd::Vec<Activation> v) {
      return FloatType<T> ? v : v - shift;
    };
  }
};

/// A block of the patches of one group of channels.
template <class T, class Dot>
struct PatchBlock {
  Image<const typename T::storage> x;  ///< From the group's first channel.
  Window window;
  std::int64_t channels = 0;
  Encoding<T, Dot> encoding;
  Range pixels;  ///< Output pixels, counted through the whole batch.
  Range depth;   ///< It starts on a word.

  /// A place in a patch.
  struct Cursor {
    std::int64_t ky, kx, c;
  };

  Cursor first() const {
    if (depth.begin < channels) return {0, 0, depth.begin};
    return {depth.begin / channels / window.w.size, depth.begin / channels % window.w.size, depth.begin % channels};
  }

  /// The cursor at the start of the tap `kx`, which may be one past its row.
  Cursor at_tap(std::int64_t ky, std::int64_t kx) const {
    return kx < window.w.size ? Cursor{ky, kx, 0} : Cursor{ky + 1, 0, 0};
  }

  [[gnu::noinline]] Position first_pixel() const {
    const std::int64_t row = pixels.begin / window.w.output;
    return {row / window.h.output, row % window.h.output, pixels.begin % window.w.output, 0};
  }

  /// The part of a patch outside which all of the block's pixels have rows of padding. It is never empty.
  Range real_depth() const {
    const std::int64_t row_depth = window.w.size * channels;
    const std::int64_t top = first_pixel().h;
    const std::int64_t bottom = top + (pixels.begin % window.w.output + pixels.size() - 1) / window.w.output;
    if (bottom >= window.h.output) return {0, window.h.size * row_depth};
    const std::int64_t begin = std::min(window.h.real_taps(bottom).begin, window.h.size - 1);
    return {begin * row_depth, std::max(window.h.real_taps(top).end, begin + 1) * row_depth};
  }

  /// Whether each patch is a pixel of the input, and the block's are evenly spaced.
  bool pointwise() const {
    const Size2d size{window.h.input, window.w.input};
    return window.h.identity() && window.w.identity() &&
           (x.joins_images(size) ||
            (x.joins_rows(size) && pixels.begin % window.outputs() + pixels.size() <= window.outputs()));
  }
};

/// Patches as the rows of the left operand, for NHWC. Each needs a vector of room after it.
template <class T, class Dot>
class RowPacker {
 public:
  static void pack(const PatchBlock<T, Dot>& block, Strided<typename Dot::Word> panel) {
    const Strided<Activation> rows{reinterpret_cast<Activation*>(panel.data), panel.stride * Dot::depth};
    const std::int64_t length = block.depth.size();
    if (block.pointwise()) {
      const Element* const first = block.x.at(block.first_pixel()) + block.depth.begin * block.x.strides.c;
      copy(block, rows, {first, block.x.strides.w}, block.pixels.size(), length);
    } else {
      pack_runs(block, rows);
    }
    // What fills a last word meets a weight of zero, and so may be anything but a NaN or an infinity.
    for (std::int64_t i = 0; FloatType<T> && length % Dot::depth != 0 && i < block.pixels.size(); ++i)
      fill_line(rows[i] + length, 1, Activation{});
  }

 private:
  using Element = typename T::storage;
  using Activation = typename Dot::Activation;
  using Cursor = typename PatchBlock<T, Dot>::Cursor;
  static constexpr int lanes = simd::lanes<Activation>;

  /// Pixels go in runs whose windows meet the left and right padding alike.
  static void pack_runs(const PatchBlock<T, Dot>& block, Strided<Activation> rows) {
    const Window& window = block.window;
    Position pixel = block.first_pixel();
    const Range interior = window.w.interior();
    const Cursor first = block.first();
    for (std::int64_t left = block.pixels.size(); left > 0;) {
      const bool inside = interior.contains(pixel.w);
      const std::int64_t count = inside ? std::min(interior.end - pixel.w, left) : 1;
      pack_run(block, rows, pixel, count, inside ? Range{0, window.w.size} : window.w.real_taps(pixel.w), first);
      rows.data = rows[count];
      left -= count;
      pixel.w += count;
      if (pixel.w == window.w.output) pixel = {pixel.n, pixel.h + 1, 0, 0};
      if (pixel.h == window.h.output) pixel = {pixel.n + 1, 0, 0, 0};
    }
  }

  /// Goes through the patches from left to right, so each piece overwrites what the one before spilled.
  static void pack_run(const PatchBlock<T, Dot>& block, Strided<Activation> rows, const Position& pixel,
                       std::int64_t count, Range real, Cursor cursor) {
    const auto& [h, w] = block.window;
    const Position& strides = block.x.strides;
    const bool taps_adjoin = strides.c == 1 && w.dilation * strides.w == block.channels;
    for (std::int64_t k = 0; k < block.depth.size();) {
      const std::int64_t row = h.cell(pixel.h, cursor.ky);
      const bool is_real = row >= 0 && row < h.input && real.contains(cursor.kx);
      const std::int64_t next = is_real && taps_adjoin ? real.end : cursor.kx + 1;
      const std::int64_t length = std::min((next - cursor.kx) * block.channels - cursor.c, block.depth.size() - k);
      if (is_real) {
        const Element* const source = block.x.at({pixel.n, row, w.cell(pixel.w, cursor.kx), cursor.c});
        copy(block, rows.from(0, k), {source, w.stride * strides.w}, count, length);
      } else {
        for (std::int64_t i = 0; i < count; ++i)
          fill_line(rows[i] + k, length, static_cast<Activation>(block.encoding.zero()));
      }
      k += length;
      cursor = block.at_tap(cursor.ky, next);
    }
  }

  LATHE_KERNEL static void copy(const PatchBlock<T, Dot>& block, Strided<Activation> to, Strided<const Element> from,
                                std::int64_t count, std::int64_t length) {
    const auto encode = block.encoding.function();
    const std::int64_t step = block.x.strides.c;
    const std::int64_t whole = round_up(length, lanes);
    if (step == 1 && block.x.readable(from[count - 1], length) >= whole) {
      if constexpr (simd::vector_bytes == 64) {
        // Whole vectors would each be stored across two cache lines.
        const auto parts = [&]<int bytes>(simd::Constant<bytes>) {
          for (std::int64_t i = 0; i < count; ++i)
            simd::store_first<bytes>(to[i], simd::cast<std::uint8_t>(encode(simd::load<Activation>(from[i]))));
        };
        if (4 * length <= lanes) return parts(simd::Constant<16>{});
        if (2 * length <= lanes) return parts(simd::Constant<32>{});
      }
      for (std::int64_t k = 0; whole <= 2 * lanes && k < whole;
           k += lanes) {  // A stem's short pieces: the long loop inside.
        for (std::int64_t i = 0; i < count; ++i) simd::store(to[i] + k, encode(simd::load<Activation>(from[i] + k)));
      }
      for (std::int64_t i = 0; whole > 2 * lanes && i < count; ++i) {
        for (std::int64_t k = 0; k < whole; k += lanes)
          simd::store(to[i] + k, encode(simd::load<Activation>(from[i] + k)));
      }
      return;
    }
    for (std::int64_t i = 0; i < count; ++i) {
      for (std::int64_t k = 0; k < length; k += lanes) {
        // Channels lie apart only when those of NCHW go in the lanes.
        simd::Array<Element, lanes> gathered{};
        for (int j = 0; step != 1 && j < lanes && k + j < length; ++j) gathered[j] = from[i][(k + j) * step];
        simd::store(to[i] + k, encode(step == 1 ? simd::load_up_to<Activation>(from[i] + k, length - k)
                                                : simd::load<Activation>(&gathered[0])));
      }
    }
  }
};

/// The same for pixels of one row, whose patches overlap: a padded copy of the input rows under them holds each patch
/// as a piece in every row. A stem's patches would cost a third as much to pack as to multiply.
template <class T, class Dot>
struct OverlappingPatches {
  using Activation = typename Dot::Activation;

  /// Short rows would leave tiles part empty, and a window one cell wide gains nothing.
  static bool suit(const ConvArguments<T>& call, std::int64_t channels) {
    const WindowAxis& w = call.window.w;
    return w.output >= 4 * Dot::rows && w.size > 1 && w.stride <= w.size && w.dilation == 1 && call.x.strides.c == 1 &&
           call.x.strides.w == channels;
  }

  /// What a row must hold.
  static std::int64_t room(const ConvArguments<T>& call, std::int64_t pixels) {
    return ((pixels - 1) * call.window.w.stride + call.window.w.size) * call.x.strides.w + simd::lanes<Activation>;
  }

  LATHE_KERNEL static void pack(const PatchBlock<T, Dot>& block, Strided<Activation> rows) {
    const auto& [h, w] = block.window;
    const Position pixel = block.first_pixel();
    const std::int64_t left = w.cell(pixel.w);
    const std::int64_t cells = (block.pixels.size() - 1) * w.stride + w.size;
    const std::int64_t begin = std::clamp<std::int64_t>(-left, 0, cells);
    const std::int64_t end = std::clamp(w.input - left, begin, cells);
    for (std::int64_t ky = 0; ky < h.size; ++ky) {
      const std::int64_t row = h.cell(pixel.h, ky);
      const std::int64_t length = row >= 0 && row < h.input ? (end - begin) * block.channels : 0;
      Activation* const to = rows[ky] + begin * block.channels;
      fill_line(rows[ky], begin * block.channels, Activation{});
      if (length > 0) {
        simd::for_each_vector<Activation>(
            length, [to, from = block.x.at({pixel.n, row, left + begin, 0})](std::int64_t i, auto count) {
              simd::store(to + i, simd::load<Activation>(from + i, count));
            });
      }
      fill_line(to + length, (cells - begin) * block.channels - length, Activation{});
    }
  }
};

/// Patches as the columns of the right operand, for NCHW. The block lies in one image.
template <class T, class Dot>
class ColumnPacker {
 public:
  using Element = typename T::storage;

  /// What a row of the panel and of `lines` must hold.
  static std::int64_t room(std::int64_t pixels) {
    return round_up(pixels, simd::lanes<typename Dot::Activation>) + simd::lanes<Element>;
  }

  /// The rows of `lines`, where values are gathered before they are converted and interleaved.
  static constexpr std::int64_t batch = 32;

  static void pack(const PatchBlock<T, Dot>& block, Strided<typename Dot::Word> panel, Strided<Element> lines) {
    const std::int64_t depth = block.depth.size();
    if (block.pointwise()) {
      const Strided<const Element> planes{block.x.at(block.first_pixel()) + block.depth.begin * block.x.strides.c,
                                          block.x.strides.c};
      return interleave(block, planes, depth, block.x.readable(planes[depth - 1], block.pixels.size()), panel);
    }
    const bool shifts = taps_shift_planes(block);
    auto cursor = block.first();
    for (std::int64_t k = 0, count = 0; k < depth; k += count) {
      const auto words = panel.from(k / Dot::depth, 0);
      count = shifts ? pack_shifted(block, cursor, depth - k, words, lines.data) : 0;
      if (count > 0) continue;
      count = std::min(shifts ? Dot::depth : batch, depth - k);
      if constexpr (std::same_as<T, F32>) {
        gather(block, cursor, count, words);
      } else {
        gather(block, cursor, count, lines);
        interleave(block, lines, count, lines.stride, words);
      }
    }
  }

 private:
  using Cursor = typename PatchBlock<T, Dot>::Cursor;
  using Activation = typename Dot::Activation;
  static constexpr int lanes = simd::lanes<Activation>;

  /// The real cells that one tap reads for the block's pixels, as up to three rectangles: a first row, whole rows and
  /// a last row. They are the same in every channel.
  class Tap {
   public:
    Tap(const PatchBlock<T, Dot>& block, const Position& first, std::int64_t ky, std::int64_t kx) {
      const auto& [h, w] = block.window;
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
    void gather(const PatchBlock<T, Dot>& block, const Element* plane, std::int64_t count,
                Strided<Element> lines) const {
      const Element padding = block.encoding.stored_zero();
      for (std::int64_t i = 0; padded_ > 0 && i < count; ++i) fill_line(lines[i], block.pixels.size(), padding);
      for (int i = 0; i < count_; ++i) {
        const Piece& piece = pieces_[i];
        copy_lines<Element>({lines.data + piece.to, block.window.w.output, plane + piece.from,
                             block.window.h.stride * block.x.strides.h, piece.rows, piece.columns,
                             block.window.w.stride, block.x.end, padding, count, lines.stride, block.x.strides.c});
      }
    }

    /// All ones for each pixel that reads a real cell, and zeros for the others.
    void mark(const PatchBlock<T, Dot>& block, Activation* mask) const {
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

  static void advance(const PatchBlock<T, Dot>& block, Cursor& cursor, std::int64_t channels) {
    cursor.c += channels;
    if (cursor.c == block.channels) cursor = block.at_tap(cursor.ky, cursor.kx + 1);
  }

  /// Fills `count` lines from `cursor` on, and moves it past them.
  static void gather(const PatchBlock<T, Dot>& block, Cursor& cursor, std::int64_t count, Strided<Element> lines) {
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
  static bool taps_shift_planes(const PatchBlock<T, Dot>& block) {
    const auto& [h, w] = block.window;
    return h.stride == 1 && w.stride == 1 && w.output == w.input && block.x.end != nullptr &&
           block.channels % Dot::depth == 0 && block.channels >= 8;
  }

  /// Packs at most `most` lines of the cursor's tap that way, as far as their stretches lie inside the view. Returns
  /// how many, and moves the cursor past them.
  static std::int64_t pack_shifted(const PatchBlock<T, Dot>& block, Cursor& cursor, std::int64_t most,
                                   Strided<typename Dot::Word> panel, Element* spare) {
    const Position pixel = block.first_pixel();
    const Position& strides = block.x.strides;
    const std::int64_t length = round_up(block.pixels.size(), lanes);
    const std::int64_t first = pixel.n * strides.n + cursor.c * strides.c +
                               block.window.h.cell(pixel.h, cursor.ky) * block.window.w.input +
                               block.window.w.cell(pixel.w, cursor.kx);
    const std::int64_t slack = block.x.end - block.x.data - length - first;
    if (first < 0 || slack < 0) return 0;
    const std::int64_t count =
        std::min({block.channels - cursor.c, most, (slack / strides.c + 1) / Dot::depth * Dot::depth});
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
    simd::Array<simd::Vec<Activation>, Dot::depth> values;
    simd::unroll<Dot::depth>([&](int d) { values[d] = line(d); });
    const auto packed = Dot::interleave(values);
    simd::unroll<Dot::depth>([&](int d) { simd::store(words + d * simd::lanes<float>, packed[d]); });
  }

  LATHE_KERNEL static void interleave_masked(const PatchBlock<T, Dot>& block, Strided<const Element> lines,
                                             std::int64_t count, const Activation* mask,
                                             Strided<typename Dot::Word> panel) {
    const auto encode = block.encoding.function();
    const simd::Vec<Activation> padding(static_cast<Activation>(block.encoding.zero()));
    const std::int64_t pixels = block.pixels.size();
    for (std::int64_t k = 0; k < count; k += Dot::depth, panel.data = panel[1]) {
      for (std::int64_t i = 0; i < pixels; i += lanes) {
        const auto real = simd::load_bits<Activation>(mask + i);
        put(panel.data + i, [&](int d) {
          const auto v = encode(simd::load<Activation>(lines[k + d] + i));
          return Dot::depth < 4 ? v & real : padding ^ ((v ^ padding) & real);
        });
      }
    }
  }

  /// `readable` elements exist from the start of each line. What fills a last word meets a weight of zero.
  LATHE_KERNEL static void interleave(const PatchBlock<T, Dot>& block, Strided<const Element> lines, std::int64_t count,
                                      std::int64_t readable, Strided<typename Dot::Word> panel) {
    const auto encode = block.encoding.function();
    const std::int64_t pixels = block.pixels.size();
    const std::int64_t whole = std::min(round_up(pixels, lanes), readable) - lanes;
    for (std::int64_t k = 0; k < count; k += Dot::depth, panel.data = panel[1]) {
      std::int64_t i = 0;
      for (; k + Dot::depth <= count && i <= whole; i += lanes)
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

/// With byte operands the weights keep a zero point z, so each pixel's sum needs -z * (the sum of its patch).
/// `terms` has room for a whole number of vectors.
template <class Dot, simd::Side weights>
LATHE_KERNEL void sum_patches(Strided<const std::int32_t> panel, std::int64_t pixels, std::int64_t depth,
                              std::int32_t factor, std::int32_t* terms) {
  constexpr int lanes = simd::lanes<std::int32_t>;
  const simd::Ints ones(0x01010101);
  const auto add = [](simd::Ints sums, simd::Ints activations, simd::Ints mask) {
    return Dot::template multiply_add<0, simd::Side::left>(sums, mask, activations);
  };
  if constexpr (weights == simd::Side::right) {
    const std::int64_t whole = depth / simd::vector_bytes * lanes;
    const simd::Ints tail =
        simd::cast<std::int32_t>(simd::first_lanes<std::uint8_t>(static_cast<int>(depth % simd::vector_bytes)));
    const auto pairwise = [](simd::Ints a, simd::Ints b) { return simd::pairwise(a, b, std::plus<>{}); };
    // Four pixels share the shuffles that add up their lanes.
    for (std::int64_t pixel = 0; pixel < pixels; pixel += 4) {
      simd::Array<const std::int32_t*, 4> rows;
      simd::Array<simd::Ints, 4> sums;
      simd::unroll<4>([&](int i) {
        rows[i] = panel[std::min(pixel + i, pixels - 1)];
        sums[i] = add(simd::Ints(0), simd::load<std::int32_t>(rows[i] + whole) & tail, ones);
      });
      for (std::int64_t k = 0; k < whole; k += lanes)
        simd::unroll<4>([&](int i) { sums[i] = add(sums[i], simd::load<std::int32_t>(rows[i] + k), ones); });
      simd::Ints totals = pairwise(pairwise(sums[0], sums[1]), pairwise(sums[2], sums[3]));
      for (int width = lanes; width > 4; width /= 2) totals = pairwise(totals, totals);
      simd::store_first<16>(terms + pixel, simd::cast<std::uint8_t>(totals * simd::Ints(factor)));
    }
  } else {
    const simd::Ints tail(0x01010101 >> (8 * (-depth & 3)));
    const std::int64_t last = (depth - 1) / 4;
    for (std::int64_t pixel = 0; pixel < pixels; pixel += lanes) {
      simd::Ints sums = add(simd::Ints(0), simd::load<std::int32_t>(panel[last] + pixel), tail);
      for (std::int64_t k = 0; k < last; ++k) sums = add(sums, simd::load<std::int32_t>(panel[k] + pixel), ones);
      simd::store(terms + pixel, sums * simd::Ints(factor));
    }
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
