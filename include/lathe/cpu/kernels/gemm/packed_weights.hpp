// Weights that are packed ahead of time, and the source that reads them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "lathe/cpu/kernels/base/image.hpp"
#include "lathe/cpu/kernels/gemm/plan.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// A stack of weight matrices, each of `channels` x `depth`, in the order in which GEMM reads them.
template <class Scheme, Side side>
class PackedWeights {
  using Dot = typename Scheme::Dot;
  using Word = typename Dot::Word;
  using Sum = typename Dot::Sum;
  using Stored = typename Scheme::Stored;

  static constexpr bool right = side == Side::right;
  static constexpr bool unpacks = !std::is_same_v<Stored, typename Dot::Weight>;
  static constexpr int per_word = Dot::values_per_word;
  static constexpr std::int64_t panel = panel_width<Dot>;

 public:
  /// Whether the weights are bytes, which have no room to lose their zero point.
  static constexpr bool keeps_zero_points = sizeof(Stored) == 1;

  static Depth depth_of(std::int64_t values) { return Depth::of<Dot>(values, Scheme::word_step); }

  /// The scratch memory that a `Source` needs.
  static Slot<Word> plan(const GemmPasses& passes, ScratchPlan& scratch) {
    const std::int64_t words = (right ? passes.columns : GemmPasses::most_rows) * passes.depth.blocks.largest();
    return scratch.add<Word>(unpacks ? words + simd::lanes<Word> : 0);
  }

  PackedWeights() = default;

  LATHE_COMPACT PackedWeights(std::int64_t matrices, std::int64_t channels, std::int64_t depth)
      : depth_(depth_of(depth)),
        channels_(round_up(channels, right ? panel : Scheme::row_step)),
        cold_(matrices * channels_ * depth_.words * per_word > CacheBudget::last.share<Stored>(1, 4)),
        packed_(matrices * channels_ * depth_.words * per_word + simd::lanes<Word>) {}

  const Depth& depth() const { return depth_; }

  /// Sets the weights of one channel to `values[k] + zero`.
  template <class Value>
  [[gnu::noinline, gnu::hot]] void set(std::int64_t matrix, std::int64_t channel, const Value* values,
                                       std::int32_t zero = 0) {
    const int lane = right ? static_cast<int>(channel % lanes_of<Dot>) : 0;
    for (std::int64_t b = 0; b < depth_.blocks.parts(); ++b) {
      const DepthBlock block = depth_.block(b);
      Stored* word = packed_.data() + offset(matrix, block.words, channel - lane);
      const auto stored = [zero](Value value) { return static_cast<Stored>(value + static_cast<Sum>(zero)); };
      const auto put = [&](int k, Stored value) {
        word[k / per_word * (right ? panel : 1) * per_word + (right ? Dot::slot(lane, k % per_word) : k % per_word)] =
            value;
      };
      constexpr int step = 4 * per_word;
      std::int64_t first = block.values.begin;
      for (; first + step <= block.values.end; first += step, word += (right ? panel : 1) * step) {
        keep_rolled();
        simd::Array<Stored, step> some;  // All loads come first, or a byte's store might alias them.
        for (int k = 0; k < step; ++k) some[k] = stored(values[first + k]);
        simd::unroll<step>([&](int k) { put(k, some[k]); });
      }
      for (int k = 0; first + k < block.values.end; ++k) {
        keep_rolled();
        put(k, stored(values[first + k]));
      }
    }
  }

  /// For all channels or for none. The scheme's own zero point must then be 1.
  void set_zero_point(std::int64_t matrix, std::int64_t channel, std::int32_t zero) {
    zero_points_.resize(static_cast<std::size_t>((matrix + 1) * channels_ + simd::lanes<Word>));
    zero_points_[static_cast<std::size_t>(matrix * channels_ + channel)] = zero;
  }

  /// Follows the last `set` of a matrix.
  void seal(std::int64_t matrix) {
    const std::int64_t step = right ? panel : channels_;
    for (std::int64_t b = 0; b < depth_.blocks.parts(); ++b) {
      const Range words = depth_.blocks[b];
      for (std::int64_t channel = 0; channel < channels_; channel += step) {
        auto* const first = reinterpret_cast<Word*>(packed_.data() + offset(matrix, words, channel));
        Scheme::template arrange<side>({first, right ? step : words.size()}, words.size(), step);
      }
    }
  }

  /// One matrix, from a channel on. On the right, that channel starts a panel.
  class Source {
   public:
    static constexpr bool packs_in_bind = unpacks;

    /// `bias` may be null, and `room` is the slot from `plan`.
    Source(const PackedWeights& weights, std::int64_t matrix, std::int64_t channel, const Sum* bias, Word* room)
        : weights_(&weights), matrix_(matrix), channel_(channel), bias_(bias), room_(room) {}

    void start(const DepthBlock& block) { words_ = block.words; }

    /// Null unless each channel has its own.
    const std::int32_t* zero_points() const
      requires keeps_zero_points
    {
      return weights_->zero_points_.empty()
                 ? nullptr
                 : weights_->zero_points_.data() + (matrix_ * weights_->channels_ + channel_);
    }

    void bind(Product<Dot>& p, Range channels) {
      const Stored* const first =
          weights_->packed_.data() + weights_->offset(matrix_, words_, channel_ + channels.begin);
      const std::int64_t count = (right ? round_up(channels.size(), panel) : channels.size()) * p.words;
      const Word* words = room_;
      if constexpr (unpacks) {
        if (std::exchange(unpacked_, first) != first) Scheme::unpack(room_, first, count);
      } else {
        words = reinterpret_cast<const Word*>(first);
      }
      const Sum* const bias = bias_ != nullptr && words_.begin == 0 ? bias_ + channels.begin : nullptr;
      p.template bind<side>({words, right ? panel : p.words}, bias, 0);
      if constexpr (right) p.panel_stride = p.words * panel;
      p.next_weights = weights_->cold_ ? next_weights(p, first, count) : Lookahead{};
    }

   private:
    /// Packed weights are read in the order in which they lie, each piece by several tiles. In a network they come from
    /// main memory, so the first tile would wait for them and the others leave the memory idle. Instead each step of
    /// each tile asks for its share of a later piece.
    static Lookahead next_weights(const Product<Dot>& p, const Stored* first, std::int64_t count) {
      constexpr std::int64_t word_bytes = sizeof(Stored) * per_word;
      if (Dot::span > 1) return {};
      if constexpr (!right) {
        return {first, (unpacks ? count : 2 * Dot::rows * p.words) * per_word,
                ceil_div(word_bytes * Dot::rows, ceil_div(p.columns, panel))};
      }
      // With many rows the wait is a small share of the time, and the extra instructions would cost more.
      if (p.rows > 10 * Dot::rows) return {};
      return {first, count * per_word, ceil_div(word_bytes * panel, ceil_div(p.rows, Dot::rows))};
    }

    const PackedWeights* weights_;
    std::int64_t matrix_, channel_;
    const Sum* bias_;
    Word* room_;
    Range words_{};
    const Stored* unpacked_ = nullptr;  // What `room_` holds.
  };

 private:
  /// [matrix][block], then [channel][word] on the left and [panel][word][column] on the right.
  std::int64_t offset(std::int64_t matrix, Range words, std::int64_t channel) const {
    const std::int64_t column = right ? channel % panel : 0;
    return ((matrix * depth_.words + words.begin) * channels_ + (channel - column) * words.size() + column) * per_word;
  }

  Depth depth_;
  std::int64_t channels_ = 0;
  bool cold_ = false;  // Whether they are too many for a near cache.
  Packed<Stored> packed_;
  [[no_unique_address]] std::conditional_t<keeps_zero_points, std::vector<std::int32_t>, std::tuple<>> zero_points_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
