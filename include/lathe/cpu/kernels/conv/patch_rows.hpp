#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/base/row_staging.hpp"
#include "lathe/cpu/kernels/conv/patch_block.hpp"
#include "lathe/simd/register_barrier.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Patches as the rows of the left operand, for NHWC. Each needs a vector of room after it.
template <class Scheme>
class RowPacker {
  using T = typename Scheme::Type;
  using Dot = typename Scheme::Dot;

 public:
  [[gnu::noinline]] static void pack(const PatchBlock<Scheme>& block, Strided<typename Dot::Word> panel) {
    const Strided<Activation> rows{reinterpret_cast<Activation*>(panel.data), panel.stride * Dot::values_per_word};
    const std::int64_t length = block.depth.size();
    if (block.pointwise()) {
      const Element* const first = block.x.at(block.first_pixel()) + block.depth.begin * block.x.strides.c;
      const bool joined = rows.stride == length && block.x.strides.w == length && block.x.strides.c == 1;
      const std::int64_t pixels = block.pixels.size();
      copy(block, rows, {first, block.x.strides.w}, joined ? 1 : pixels, joined ? pixels * length : length);
    } else {
      pack_runs(block, rows);
    }
    // What fills a last word meets a weight of zero, and so may be anything but a NaN or an infinity.
    for (std::int64_t i = 0; FloatType<T> && length % Dot::values_per_word != 0 && i < block.pixels.size(); ++i)
      fill_line(rows[i] + length, 1, Activation{});
  }

 private:
  using Element = typename T::storage;
  using Activation = typename Dot::Activation;
  using Cursor = typename PatchBlock<Scheme>::Cursor;
  static constexpr int lanes = simd::lanes<Activation>;

  /// Pixels go in runs whose windows meet the left and right padding alike.
  [[gnu::noinline]] static void pack_runs(const PatchBlock<Scheme>& block, Strided<Activation> rows) {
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
  static void pack_run(const PatchBlock<Scheme>& block, Strided<Activation> rows, const Position& pixel,
                       std::int64_t count, Range real, Cursor cursor) {
    const auto& [h, w] = block.window;
    const Position& strides = block.x.strides;
    const bool taps_adjoin = strides.c == 1 && w.dilation == 1 && strides.w == block.channels;
    for (std::int64_t k = 0; k < block.depth.size();) {
      const std::int64_t row = h.cell(pixel.h, cursor.ky);
      const bool is_real = row >= 0 && row < h.input && real.contains(cursor.kx);
      const std::int64_t next = is_real && taps_adjoin ? real.end : cursor.kx + 1;
      const std::int64_t length = std::min((next - cursor.kx) * block.channels - cursor.c, block.depth.size() - k);
      if (is_real) {
        const Element* const source = block.x.at({pixel.n, row, w.cell(pixel.w, cursor.kx), cursor.c});
        copy(block, rows.from(0, k), {source, std::min(w.stride, w.input) * strides.w}, count, length);
      } else {
        for (std::int64_t i = 0; i < count; ++i)
          fill_line(rows[i] + k, length, static_cast<Activation>(block.encoding.zero()));
      }
      k += length;
      cursor = block.at_tap(cursor.ky, next);
    }
  }

  LATHE_KERNEL static void copy(const PatchBlock<Scheme>& block, Strided<Activation> to, Strided<const Element> from,
                                std::int64_t count, std::int64_t length) {
    const auto encode = block.encoding.function();
    const std::int64_t step = block.x.strides.c;
    const std::int64_t whole = round_up(length, lanes);
    if (step == 1 && block.x.readable(from[count - 1], length) >= whole) {
      if constexpr (simd::vector_bytes == 64) {
        // Whole vectors would each be moved across two cache lines.
        const auto parts = [&]<int bytes>(simd::Constant<bytes>) {
          for (std::int64_t i = 0; i < count; ++i) {
            keep_rolled();
            constexpr int read = std::min<int>(bytes * sizeof(Element) / sizeof(Activation), simd::vector_bytes);
            const simd::Array<simd::Bytes, 2> some{simd::load_first<read>(from[i]), simd::Bytes(0)};
            const auto values = simd::load<Activation>(reinterpret_cast<const Element*>(&some));
            simd::store_first<bytes>(to[i], simd::cast<std::uint8_t>(encode(values)));
          }
        };
        if (4 * length <= lanes) return parts(simd::Constant<16>{});
        if (2 * length <= lanes) return parts(simd::Constant<32>{});
      }
      // A stem's pieces are short, so the long loop goes inside. Narrow vectors go four at a time, either way.
      constexpr int many = simd::vector_bytes == 16 ? 4 : 1;
      const bool short_pieces = whole <= std::max(many - 1, 2) * lanes;
      const auto move = [&](Activation* place, std::int64_t to_step, const Element* source, std::int64_t from_step,
                            std::int64_t vectors) LATHE_INLINE_BODY {
        for (; many > 1 && vectors >= many; vectors -= many) {
          simd::Array<simd::Vec<Activation>, many> v;
          simd::unroll<many>([&](int k) { v[k] = encode(simd::load<Activation>(source + k * from_step)); });
          simd::unroll<many>([&](int k) { simd::store(place + k * to_step, v[k]); });
          source = simd::register_barrier_arm(source + many * from_step);
          place = simd::register_barrier_arm(place + many * to_step);
        }
        for (std::int64_t i = 0; i < vectors; ++i) {
          keep_rolled();
          simd::store(place + i * to_step, encode(simd::load<Activation>(source + i * from_step)));
        }
      };
      for (std::int64_t k = 0; short_pieces && k < whole; k += lanes)
        move(to.data + k, to.stride, from.data + k, from.stride, count);
      for (std::int64_t i = 0; !short_pieces && i < count; ++i) move(to[i], lanes, from[i], lanes, whole / lanes);
      return;
    }
    for (std::int64_t i = 0; i < count; ++i) {
      for (std::int64_t k = 0; k < length; k += lanes) {
        // Channels lie apart only when those of NCHW go in the lanes.
        simd::Array<Element, lanes> gathered{};
        const std::int64_t apart = step == 1 ? 0 : std::min<std::int64_t>(length - k, lanes);
        for (int j = 0; j < apart; ++j) {
          keep_rolled();
          gathered[j] = from[i][(k + j) * step];
        }
        simd::store(to[i] + k, encode(step == 1 ? simd::load_up_to<Activation>(from[i] + k, length - k)
                                                : simd::load<Activation>(&gathered[0])));
      }
    }
  }
};

/// The same for pixels of one row, whose patches overlap: a padded copy of the input rows under them holds each patch
/// as a piece in every row. A stem's patches would cost a third as much to pack as to multiply.
template <class Scheme>
struct OverlappingPatches {
  using T = typename Scheme::Type;
  using Dot = typename Scheme::Dot;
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

  LATHE_KERNEL static void pack(const PatchBlock<Scheme>& block, Strided<Activation> rows) {
    const auto& [h, w] = block.window;
    const Position pixel = block.first_pixel();
    const std::int64_t left = w.cell(pixel.w);
    const std::int64_t cells = (block.pixels.size() - 1) * w.stride + w.size;
    const auto [begin, end] = w.real_among(pixel.w, cells);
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

}  // namespace lathe::detail::inline LATHE_ISA::cpu
