// Narrow weights as the kernels stream them: in *panels* of two vectors of outputs, each from the first input to the
// last.
//
// A lane has a word of one output's weights. It holds four codes of 8 bits; or eight of 4, the first four in the low
// halves of its bytes; or two BF16 values. F16 values are not in words, as a load widens a vector of them.
// For a dot that makes 2x2 blocks, codes are *paired*: each two words of an output lie side by side.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "lathe/cpu/kernels/base/image.hpp"
#include "lathe/cpu/kernels/base/with_constant.hpp"
#include "lathe/ops/narrow_filter.hpp"
#include "lathe/simd/code_dot.hpp"
#include "lathe/simd/dot.hpp"
#include "lathe/simd/prefetch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// A value for each output of a panel.
template <class Vector>
using PanelRow = simd::Array<Vector, 2>;

/// Walks one panel, a chunk of inputs at a time.
template <WeightFormat format>
class PanelReader {
 public:
  static constexpr int lanes = simd::lanes<float>;
  static constexpr int width = 2 * lanes;
  static constexpr bool integers = format <= WeightFormat::int8;
  static constexpr int bits = format == WeightFormat::int4 ? 4 : integers ? 8 : 16;
  static constexpr int chunk_bytes = chunk_size * width * bits / 8;

  /// What packed codes are less than the filter's.
  static constexpr int code_offset = bits == 8 && simd::CodeDot::signed_codes ? 128 : 0;
  static constexpr bool paired = integers && simd::CodeDot::blocks_2x2;

  const std::uint8_t* chunk;
  const std::uint8_t* scales;
  const std::uint8_t* zero_points;  ///< May be null.
  bool half_scales;
  std::int64_t chunks_per_block, chunks_left;

  LATHE_INLINE void advance() {
    simd::expect_loads<chunk_bytes>(chunk);
    chunk += chunk_bytes;
    if (!integers || --chunks_left > 0) return;
    chunks_left = chunks_per_block;
    scales += half_scales ? 2 * width : 4 * width;
    if (zero_points != nullptr) zero_points += width;
  }

  LATHE_INLINE simd::Floats scale(int v) const {
    return half_scales ? simd::load<float>(reinterpret_cast<const Half*>(scales) + v * lanes)
                       : simd::load<float>(reinterpret_cast<const float*>(scales) + v * lanes);
  }

  /// Of the packed codes.
  LATHE_INLINE simd::Ints zero_point(int v) const {
    if (zero_points == nullptr) return simd::Ints((1 << (bits - 1)) - code_offset);
    return simd::load<std::int32_t>(zero_points + v * lanes) - simd::Ints(code_offset);
  }

  /// The codes of four inputs, a byte each.
  LATHE_INLINE simd::Ints codes(int word, int v) const {
    if constexpr (bits == 8) return words(word, v);
    return (word % 2 == 0 ? words(word / 2, v) : words(word / 2, v) >> 4) & simd::Ints(0x0f0f0f0f);
  }

  /// Those of eight inputs, for the outputs `2 pair` and `2 pair + 1`. Of 4 bits they are the inputs 0 to 3 and 8 to 11
  /// of each 16, and then the others.
  LATHE_INLINE simd::Ints paired_codes(int eight, int pair) const {
    if constexpr (bits == 8) return vector(4 * eight + pair);
    return (vector(eight / 2 * 4 + pair) >> (eight % 2 * 4)) & simd::Ints(0x0f0f0f0f);
  }

  /// Calls `use(k, k % 8 as a constant, v, weights)` for each input of the chunk. Codes come less their zero points,
  /// and without scales.
  template <class Use>
  LATHE_INLINE void for_each_weight(const Use& use) const {
    constexpr int per_step = 8;
    // A code goes into the mantissa of 2^23.
    constexpr int large = 0x4b000000;
    PanelRow<simd::Floats> zeros;
    simd::unroll<integers ? 2 : 0>(
        [&](int v) { zeros[v] = simd::cast<float>(zero_point(v) + simd::Ints(large + code_offset)); });
    for (int step = 0; step < chunk_size / per_step; ++step) {
      keep_rolled();
      simd::unroll<2 * per_step>([&]<int i>(simd::Constant<i>) {
        constexpr int v = i % 2;
        constexpr simd::Constant<i / 2> part;
        const int k = step * per_step + part;
        if constexpr (format == WeightFormat::f16) {
          use(k, part, v, simd::load<float>(reinterpret_cast<const Half*>(chunk) + k * width + v * lanes));
        } else if constexpr (format == WeightFormat::bf16) {
          const auto both = simd::cast<std::uint32_t>(words(step * 4 + part / 2, v));
          use(k, part, v, simd::cast<float>(part % 2 == 0 ? both << 16 : both & simd::Vec<std::uint32_t>(0xffff0000)));
        } else {
          const simd::Ints word = bits == 4 ? words(step, v) : words(step * 2 + part / 4, v);
          const simd::Ints code =
              (word >> (part % 4 * 8 + (bits == 4 ? part / 4 * 4 : 0))) & simd::Ints((1 << bits) - 1);
          use(k, part, v, simd::cast<float>(code ^ simd::Ints(large + code_offset)) - zeros[v]);
        }
      });
    }
  }

 private:
  LATHE_INLINE simd::Ints vector(int index) const {
    return simd::load_bits<std::int32_t>(chunk + index * simd::vector_bytes);
  }

  LATHE_INLINE simd::Ints words(int row, int v) const {
    if constexpr (!paired) return vector(2 * row + v);
    const auto both = simd::unzip(vector(row / 2 * 4 + 2 * v), vector(row / 2 * 4 + 2 * v + 1));
    return row % 2 == 0 ? both[0] : both[1];
  }
};

class Panels {
 public:
  static constexpr int width = 2 * simd::lanes<float>;

  /// So many outputs are one of GEMM's panels, and there is a whole number of those.
  static constexpr int group = simd::FloatDot::vectors * simd::lanes<float>;

  explicit Panels(const NarrowFilter& filter)
      : format_(Access::impl(filter)),
        outputs_(round_up(format_.size.outputs, group)),
        chunks_(format_.chunks()),
        blocks_(format_.blocks_per_row()),
        scale_bytes_(filter.scales_are_halves() ? 2 : 4),
        has_zero_points_(filter.has_zero_points()),
        codes_(outputs_ * chunks_ * chunk_size * format_.bits() / 8),
        scales_(outputs_ * blocks_ * scale_bytes_),
        zero_points_(has_zero_points_ ? outputs_ * blocks_ : 0) {
    with_format([&]<WeightFormat format>(PanelReader<format>* /*kind*/) {
      for (std::int64_t output = 0; output < format_.size.outputs; ++output) pack<format>(filter, output);
    });
  }

  const NarrowFormat& format() const { return format_; }

  /// Calls `body` with a null pointer to the kind of reader.
  template <class Body>
  void with_format(const Body& body) const {
    with_constant<0, 1, 2, 3>(static_cast<int>(format_.format), [&]<int known>(simd::Constant<known>) {
      body(static_cast<PanelReader<static_cast<WeightFormat>(known)>*>(nullptr));
    });
  }

  /// `output` is a panel's first.
  template <class Reader>
  Reader reader(std::int64_t output) const {
    return {codes_.data() + output / width * chunks_ * Reader::chunk_bytes,
            scales_.data() + output * blocks_ * scale_bytes_,
            has_zero_points_ ? zero_points_.data() + output * blocks_ : nullptr,
            scale_bytes_ == 2,
            format_.chunks_per_block(),
            format_.chunks_per_block()};
  }

 private:
  template <WeightFormat format>
  void pack(const NarrowFilter filter, std::int64_t output) {  // A copy, which no store of a byte can alias.
    using Reader = PanelReader<format>;
    const std::int64_t lane = output % width;
    std::uint8_t* const panel = codes_.data() + output / width * chunks_ * Reader::chunk_bytes;
    for (std::int64_t k = 0, inputs = format_.size.inputs; k < inputs; ++k) {
      const std::uint32_t code = filter.code(output, k) ^ Reader::code_offset;
      if constexpr (Reader::bits == 16) {
        const std::int64_t place = format == WeightFormat::f16 ? k * width + lane : (k / 2 * width + lane) * 2 + k % 2;
        const auto bits = static_cast<std::uint16_t>(code);
        std::memcpy(panel + 2 * place, &bits, sizeof bits);
      } else {
        const std::int64_t row = k * Reader::bits / 32;
        const std::int64_t word = Reader::paired ? (row / 2 * width + lane) * 2 + row % 2 : row * width + lane;
        panel[4 * word + k % 4] |= static_cast<std::uint8_t>(code << (Reader::bits == 4 ? k & 4 : 0));
      }
    }
    for (std::int64_t block = 0; block < blocks_; ++block) {
      const std::int64_t place = (output - lane) * blocks_ + block * width + lane;
      const float scale = filter.scale(output, block);
      const Half half = scale;
      std::memcpy(&scales_[place * scale_bytes_], scale_bytes_ == 2 ? static_cast<const void*>(&half) : &scale,
                  static_cast<std::size_t>(scale_bytes_));
      if (has_zero_points_) zero_points_[place] = static_cast<std::uint8_t>(filter.zero_point(output, block));
    }
  }

  NarrowFormat format_;
  std::int64_t outputs_, chunks_, blocks_, scale_bytes_;
  bool has_zero_points_;
  Packed<std::uint8_t> codes_, scales_, zero_points_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
