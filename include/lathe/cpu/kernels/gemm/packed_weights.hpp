#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/base/image.hpp"
#include "lathe/cpu/kernels/gemm/vector_tile.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// A stack of weight matrices, each of `channels` x `depth`, packed in the order in which GEMM reads them.
template <class Dot, simd::Side side>
class GemmWeights {
 public:
  using Word = typename Dot::Word;

  /// A panel of this many words fills half of a 32 KB cache, and leaves room for the left operand to stream through.
  static constexpr std::int64_t block_words = std::max<std::int64_t>(4096 / panel_width<Dot>, 128) * 5 / 4;

  LATHE_COMPACT GemmWeights(std::int64_t matrices, std::int64_t channels, std::int64_t depth)
      : blocks_(Partition::at_most(words_for(depth), block_words, Dot::span)),
        channels_(round_up(channels, side == simd::Side::right ? panel_width<Dot>
                                     : Dot::blocks_2x2         ? 2
                                                               : 1)),
        words_(words_for(depth)),
        depth_(depth),
        cold_(matrices * channels_ * words_ > 1 << 18),
        packed_(matrices * channels_ * words_ * Dot::values_per_word) {}

  /// The depth is cut into blocks, counted in words. They never depend on the call, and so neither does a float sum.
  const Partition& blocks() const { return blocks_; }

  /// Sets the weights of one channel to `values[k] + zero`.
  template <class Value>
  [[gnu::noinline]] void set(std::int64_t matrix, std::int64_t channel, const Value* values,
                             typename Dot::Sum zero = 0) {
    constexpr int lanes = simd::lanes<Word>;
    constexpr std::int64_t word_step = (side == simd::Side::right ? panel_width<Dot> : 1) * Dot::values_per_word;
    const int lane = side == simd::Side::right ? static_cast<int>(channel % lanes) : 0;
    for (std::int64_t b = 0; b < blocks_.parts(); ++b) {
      const Range block = blocks_[b];
      auto* word = packed_.data() + offset(matrix, block, channel - lane) * Dot::values_per_word;
      const std::int64_t end = std::min(block.end * Dot::values_per_word, depth_);
      const auto put = [&](std::int64_t k, int d) {
        word[side == simd::Side::right ? Dot::slot(lane, d) : d] =
            static_cast<typename Dot::Weight>(values[k + d] + zero);
      };
      std::int64_t k = block.begin * Dot::values_per_word;
      for (; k + Dot::values_per_word <= end; k += Dot::values_per_word, word += word_step) {
        keep_rolled();
        simd::unroll<Dot::values_per_word>([&](int d) { put(k, d); });
      }
      for (int d = 0; d < Dot::values_per_word - 1 && k + d < end; ++d) put(k, d);
    }
  }

  /// Follows the last `set` of a matrix.
  void seal(std::int64_t matrix) {
    const std::int64_t step = side == simd::Side::right ? panel_width<Dot> : channels_;
    for (std::int64_t b = 0; Dot::blocks_2x2 && b < blocks_.parts(); ++b) {
      const std::int64_t words = blocks_[b].size();
      for (std::int64_t channel = 0; channel < channels_; channel += step) {
        Word* const first = reinterpret_cast<Word*>(packed_.data()) + offset(matrix, blocks_[b], channel);
        arrange_2x2<Dot, side>({first, side == simd::Side::right ? step : words}, words, step);
      }
    }
  }

  /// Makes one block, from `channel` on, the operand of a product. On the right, `channel` starts a panel.
  template <class Out>
  void bind(Product<Dot, Out>& product, std::int64_t matrix, Range block, std::int64_t channel) const {
    const Word* const first = reinterpret_cast<const Word*>(packed_.data()) + offset(matrix, block, channel);
    product.words = block.size();
    product.cold = cold_;
    if constexpr (side == simd::Side::right) {
      product.right = {first, panel_width<Dot>};
      product.panel_stride = block.size() * panel_width<Dot>;
    } else {
      product.left = {first, block.size()};
    }
  }

 private:
  /// Squares take four words at a time, and are so much faster that it pays to fill the last four with zeros.
  static std::int64_t words_for(std::int64_t depth) {
    return round_up(ceil_div(depth, Dot::values_per_word), Dot::blocks_2x2 ? 4 : 1);
  }

  /// [matrix][block], then [channel][word] on the left and [panel][word][column] on the right.
  std::int64_t offset(std::int64_t matrix, Range block, std::int64_t channel) const {
    const std::int64_t column = side == simd::Side::right ? channel % panel_width<Dot> : 0;
    return (matrix * words_ + block.begin) * channels_ + (channel - column) * block.size() + column;
  }

  Partition blocks_;
  std::int64_t channels_, words_, depth_;
  bool cold_;  // Over a megabyte.
  Packed<typename Dot::Weight> packed_;
};

/// How many columns of a right operand with this many words stay in the nearest cache together.
template <class Dot>
std::int64_t cached_columns(std::int64_t words) {
  return std::max<std::int64_t>(5120 / (words * panel_width<Dot>), 1) * panel_width<Dot>;
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
