// Products on Arm's SME2. Entering streaming mode is slow and NEON is not to be had in it, so a task is one block and
// one pass, and all of that is made here in one stay.
//
// An outer product wants a word of each row in one vector. So the left rows of a tile are first *turned*, by loading
// them into the array as rows and reading them out as columns. They can come from anywhere, which spares a convolution
// the packing of its patches.
#pragma once

#include <cstdint>
#include <type_traits>

#include "lathe/cpu/kernels/gemm/destinations.hpp"
#include "lathe/cpu/runtime/scratch.hpp"
#include "lathe/simd/streaming.hpp"

#ifdef LATHE_SIMD_SME
#include "lathe/simd/sme/rows.hpp"
#endif

namespace lathe::detail::inline LATHE_ISA::cpu {

#ifndef LATHE_SIMD_SME

struct StreamingSlots {};

template <class Dot>
class StreamingTile;

#else

/// Floats are added up in blocks, the blocks in rounds, and then the rounds: no term is rounded over 160 times.
inline constexpr std::int64_t streamed_block = 128, streamed_round = 16;
static_assert(streamed_block * streamed_round * streamed_round == simd::most_streamed_terms);

struct StreamingSlots {
  Slot<std::uint32_t> turned, row_sums;
  Slot<float> blocks, rounds;

  StreamingSlots() = default;

  StreamingSlots(ScratchPlan& scratch, std::int64_t rows, std::int64_t words)
      : turned(scratch.add<std::uint32_t>((words + 3) * rows)),
        row_sums(scratch.add<std::uint32_t>(rows)),
        blocks(scratch.add<float>(words > streamed_block ? simd::sme::most_array_floats : 0)),
        rounds(scratch.add<float>(words > streamed_block * streamed_round ? simd::sme::most_array_floats : 0)) {}
};

template <class Dot>
class StreamingTile {
 public:
  StreamingTile(const StreamingSlots& slots, Scratch scratch)
      : turned_(scratch[slots.turned]),
        row_sums_(scratch[slots.row_sums]),
        blocks_(scratch[slots.blocks]),
        rounds_(scratch[slots.rounds]) {}

  template <class To>
  __arm_new("za") __arm_locally_streaming void stream(const Product<Dot>& p, const To& to) const {
    for (Place at{}; at.row < p.rows; at.row += side()) {
      at.rows = least(p.rows - at.row, side());
      turn<0>(p, at.row, least(at.rows, lanes()));
      if (at.rows > lanes()) turn<1>(p, at.row + lanes(), at.rows - lanes());
      for (at.column = 0; at.column < p.columns; at.column += side()) {
        at.columns = least(p.columns - at.column, side());
        if (at.rows > lanes()) {
          at.columns > lanes() ? add_up<2, 2>(p, at) : add_up<2, 1>(p, at);
        } else {
          at.columns > lanes() ? add_up<1, 2>(p, at) : add_up<1, 1>(p, at);
        }
        store(p, to, at);
      }
    }
  }

 private:
  static constexpr bool floats = std::is_same_v<typename Dot::Sum, float>;

  /// Of a tile in the result.
  struct Place {
    std::int64_t row, column, rows, columns;
  };

  [[gnu::always_inline]] static std::int64_t least(std::int64_t a, std::int64_t b) LATHE_STREAMING {
    return a < b ? a : b;
  }
  [[gnu::always_inline]] static std::int64_t lanes() LATHE_STREAMING { return static_cast<std::int64_t>(svcntw()); }
  [[gnu::always_inline]] static std::int64_t side() LATHE_STREAMING { return least(2 * lanes(), Dot::rows); }

  /// Writes the upper or the lower `half` of each word's line in `turned_`. Each piece spills up to three lines.
  template <int half>
  void turn(const Product<Dot>& p, std::int64_t first, std::int64_t rows) const LATHE_STREAMING {
    const GatheredRows gathered = p.gathered;
    const std::int64_t length = gathered.pieces != nullptr ? gathered.words : p.words;
    const std::int64_t step = side();
    const svbool_t in_line = svwhilelt_b32(half * lanes(), step);
    svint32_t sums = svdup_s32(0);
    for (std::int64_t done = 0, piece = 0; done < p.words; done += length, ++piece) {
      for (std::int64_t word = 0; word < length; word += lanes()) {
        const svbool_t real = svwhilelt_b32(word, length);
        if (gathered.pieces != nullptr) {
          const void* const* const from = gathered.pieces + piece * p.rows + first;
          simd::sme::load_rows<half>(
              rows, real, [=](std::int64_t i) __arm_streaming { return static_cast<const char*>(from[i]) + 4 * word; });
        } else {
          const auto* const from = p.left.data + first * p.left.stride + word;
          simd::sme::load_rows<half>(
              rows, real,
              [ from, stride = p.left.stride ](std::int64_t i) __arm_streaming { return from + i * stride; });
        }
        std::uint32_t* to = turned_ + (done + word) * step + half * lanes();
        const std::int64_t count = least(length - word, lanes());
        for (std::uint32_t k = 0; k < count; k += 4, to += 4 * step) {
          svuint32x4_t lines = svread_ver_za32_u32_vg4(half, k);
          if constexpr (!floats) {
            if (gathered.flip != 0 || gathered.factor != 0) lines = encode(lines, count - k, gathered.flip, sums);
          }
          svst1(in_line, to, svget4(lines, 0));
          svst1(in_line, to + step, svget4(lines, 1));
          svst1(in_line, to + 2 * step, svget4(lines, 2));
          svst1(in_line, to + 3 * step, svget4(lines, 3));
        }
      }
    }
    if constexpr (!floats)
      svst1(in_line, row_sums_ + half * lanes(), svreinterpret_u32(svmul_x(in_line, sums, gathered.factor)));
  }

  /// Flips the bytes of four lines, and adds those of the first `real` ones to the sums.
  [[gnu::always_inline]] static svuint32x4_t encode(svuint32x4_t lines, std::int64_t real, std::uint8_t flip,
                                                    svint32_t& sums) LATHE_STREAMING {
    const svint8x4_t bytes = svreinterpret_s8(svadd(svreinterpret_u8(lines), svdup_u8(flip)));
    const svint8_t ones = svdup_s8(1);
    sums = svdot(sums, svget4(bytes, 0), ones);
    if (real > 1) sums = svdot(sums, svget4(bytes, 1), ones);
    if (real > 2) sums = svdot(sums, svget4(bytes, 2), ones);
    if (real > 3) sums = svdot(sums, svget4(bytes, 3), ones);
    return svreinterpret_u32(bytes);
  }

  /// Leaves a tile's sums in `down` x `across` quarters of the array.
  template <int down, int across>
  [[gnu::always_inline]] void add_up(const Product<Dot>& p, const Place& at) const LATHE_STREAMING {
    svzero_za();
    if (p.column_terms != nullptr) add_terms<false>(p.column_terms + at.column, at.columns);
    if (p.row_terms != nullptr) add_terms<true>(p.row_terms + at.row, at.rows);
    if (!floats && p.gathered.factor != 0) add_terms<true>(row_sums_, at.rows);

    const std::int64_t step = side();
    const std::int64_t stride = p.right.stride;
    const std::uint32_t* left = turned_;
    const auto* right = p.right.data + at.column / panel_width<Dot> * p.panel_stride + at.column % panel_width<Dot>;
    for (std::int64_t rest = p.words, block = 0;; ++block) {
      const std::int64_t words = floats ? least(rest, streamed_block) : rest;
#pragma GCC unroll 4
      for (std::int64_t k = 0; k < words; ++k, left += step, right += stride) {
        const svuint32x2_t a = simd::sme::load_two(left, at.rows);
        const svuint32x2_t b = simd::sme::load_two(right, at.columns);
        Dot::template add_outer_product<0>(svget2(a, 0), svget2(b, 0));
        if constexpr (across > 1) Dot::template add_outer_product<1>(svget2(a, 0), svget2(b, 1));
        if constexpr (down > 1) Dot::template add_outer_product<2>(svget2(a, 1), svget2(b, 0));
        if constexpr (down > 1 && across > 1) Dot::template add_outer_product<3>(svget2(a, 1), svget2(b, 1));
      }
      rest -= words;
      if (block > 0 || rest > 0) end_block(block, rest == 0);
      if (rest == 0) return;
    }
  }

  template <bool of_rows>
  [[gnu::always_inline]] static void add_terms(const void* terms, std::int64_t count) LATHE_STREAMING {
    const svuint32x2_t both = simd::sme::load_two(terms, count);
    Dot::template add_terms<0, of_rows>(svget2(both, 0));
    Dot::template add_terms<1, of_rows>(svget2(both, of_rows ? 0 : 1));
    Dot::template add_terms<2, of_rows>(svget2(both, of_rows ? 1 : 0));
    Dot::template add_terms<3, of_rows>(svget2(both, 1));
  }

  /// Clears the array for the next block, or after the `last` one leaves the whole sums in it.
  void end_block(std::int64_t block, bool last) const LATHE_STREAMING {
    const bool ends_round = last || block % streamed_round == streamed_round - 1;
    if (block % streamed_round > 0) simd::sme::add_to_array(blocks_);
    if (ends_round && block >= streamed_round) simd::sme::add_to_array(rounds_);
    if (last) return;
    simd::sme::save_array(ends_round ? rounds_ : blocks_);
    svzero_za();
  }

  /// Stores `finish(row i of the upper quarters and of the lower ones, i)` for a tile's rows.
  template <class Out>
  [[gnu::always_inline]] static void store_rows(const Strided<Out>& result, const Place at,
                                                const auto& finish) LATHE_STREAMING {
    const std::int64_t stride = result.stride;
    Out* y = result.data + at.row * stride + at.column;
    std::int64_t i = 0;
#pragma GCC unroll 2
    for (; i < at.rows - lanes(); ++i, y += stride) {
      const svuint32x4_t rows = finish(simd::sme::read_rows(i), i);
      simd::sme::store_two(y, svcreate2(svget4(rows, 0), svget4(rows, 1)), at.columns);
      simd::sme::store_two(y + lanes() * stride, svcreate2(svget4(rows, 2), svget4(rows, 3)), at.columns);
    }
    for (; i < least(at.rows, lanes()); ++i, y += stride) {
      const svuint32x4_t rows = finish(simd::sme::read_rows(i), i);
      simd::sme::store_two(y, svcreate2(svget4(rows, 0), svget4(rows, 1)), at.columns);
    }
  }

  template <class Out>
  [[gnu::always_inline]] static void store(const Product<Dot>& p, const Destination<Out>& to,
                                           const Place& at) LATHE_STREAMING {
    if (!floats || (to.clamp == nullptr && p.partial.data == nullptr))
      return store_rows(to.result, at, [](svuint32x4_t rows, std::int64_t /*i*/) __arm_streaming { return rows; });
    const bool clamps = to.clamp != nullptr;
    const float lower = clamps ? to.clamp->lower : 0;
    const float upper = clamps ? to.clamp->upper : 0;
    const auto* const addend = p.partial.data;
    const std::int64_t stride = p.partial.stride;
    store_rows(to.result, at, [=](svuint32x4_t rows, std::int64_t i) LATHE_STREAMING {
      if (std::is_same_v<Out, float> && addend != nullptr) {
        const auto* const above = addend + (at.row + i) * stride + at.column;
        const auto* const below = i < at.rows - lanes() ? above + lanes() * stride : above;
        rows =
            simd::sme::add_floats(rows, simd::sme::load_two(above, at.columns), simd::sme::load_two(below, at.columns));
      }
      return clamps ? simd::sme::clamp_floats(rows, lower, upper) : rows;
    });
  }

  template <class Element>
  [[gnu::always_inline]] static void store(const Product<Dot>& /*p*/, const ByteDestination<Element>& to,
                                           const Place& at) LATHE_STREAMING {
    to.rescalers.clamp.lower >= to.rescalers.zero_point ? store_bytes<true>(to, at) : store_bytes<false>(to, at);
  }

  template <bool rectified, class Element>
  [[gnu::always_inline]] static void store_bytes(const ByteDestination<Element>& to, const Place at) LATHE_STREAMING {
    const std::int32_t zero = to.rescalers.zero_point;
    const std::int32_t lower = to.rescalers.clamp.lower - zero;
    const std::int32_t upper = to.rescalers.clamp.upper - zero;
    const float* const saved = to.rescalers.table + at.column;
    const svint32x2_t mantissas = svreinterpret_s32(simd::sme::load_two(saved, at.columns));
    const svint32x2_t two = svadd(svreinterpret_s32(simd::sme::load_two(saved + to.rescalers.stride, at.columns)),
                                  svdup_s32(-simd::SaturatingRescaler::saved_exponent_offset));
    const svint32x4_t exponents = svcreate4(svget2(two, 0), svget2(two, 1), svget2(two, 0), svget2(two, 1));
    store_rows(to.result, at, [&](svuint32x4_t rows, std::int64_t /*i*/) LATHE_STREAMING {
      return simd::sme::requantize<rectified>(rows, mantissas, exponents, lower, upper, zero);
    });
  }

  std::uint32_t* turned_;  // [word][row]
  std::uint32_t* row_sums_;
  float* blocks_;
  float* rounds_;
};

#endif

}  // namespace lathe::detail::inline LATHE_ISA::cpu
