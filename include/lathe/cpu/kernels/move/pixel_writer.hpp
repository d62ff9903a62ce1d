// Normalises tiles of 8-bit pixels, and stores them in the output's type and layout.
#pragma once

#include <array>
#include <cstdint>

#include "lathe/cpu/kernels/move/frame_tiles.hpp"
#include "lathe/simd/byte_lookup.hpp"
#include "lathe/simd/interleave.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Floats are worked out on their way to memory. Bytes are first looked up, in the tile.
template <PixelType T>
class PixelWriter {
  using Element = typename T::storage;

 public:
  PixelWriter(const FrameSpec& spec, Element* y, const Operand& output)
      : y_(y), strides_(output.strides), planar_(output.order == NCHW::order) {
    for (std::size_t c = 0; c < 3; ++c) {
      const PixelScaling& scaling = spec.channels[c].scaling;
      if constexpr (FloatType<T>) {
        for (int i = 0; i < 3 * lanes; ++i) steady_[c].set(i, scaling);
        for (int i = static_cast<int>(c); i < 3 * lanes; i += 3) in_turns_.set(i, scaling);
      } else {
        for (std::size_t pixel = 0; pixel < 256; ++pixel) {
          const Element element = scaling.element<T>(static_cast<int>(pixel), output.quantization);
          tables_[c][pixel] = static_cast<std::uint8_t>(element);
          looks_up_ = looks_up_ || tables_[c][pixel] != pixel;
        }
      }
    }
  }

  /// `line` has room for a row of the tile, in whole vectors of each channel.
  LATHE_KERNEL void write(const PixelTile& tile, std::uint8_t* line) const {
    const std::int64_t width = tile.columns.size();
    if (looks_up_) look_up(tile);
    for (std::int64_t row = 0; row < tile.rows.size(); ++row) {
      Element* const y = y_ + ((tile.rows.begin + row) * strides_.h + tile.columns.begin * strides_.w);
      const auto channel = [&](std::size_t c) -> const std::uint8_t* { return tile.channels[c] + row * tile.pitch; };
      if (planar_) {
        for (std::size_t c = 0; c < 3; ++c)
          store(y + static_cast<std::int64_t>(c) * strides_.c, channel(c), width, steady_[c]);
        continue;
      }
      for (std::int64_t i = 0; i < width; i += simd::vector_bytes)
        simd::interleave<std::uint8_t, 3>(line + 3 * i, {channel(0) + i, channel(1) + i, channel(2) + i},
                                          simd::Whole{});
      const std::int64_t joined = strides_.w == 3 ? width : 1;
      for (std::int64_t i = 0; i < width; i += joined) store(y + i * strides_.w, line + 3 * i, 3 * joined, in_turns_);
    }
  }

 private:
  static constexpr int lanes = simd::lanes<float>;

  /// For three vectors, after which channels that take turns start over.
  struct Pattern {
    simd::Array<float, 3 * lanes> means, factors;

    void set(int lane, const PixelScaling& scaling) {
      means[lane] = scaling.mean;
      factors[lane] = scaling.factor;
    }
  };

  void look_up(const PixelTile& tile) const {
    const std::int64_t count = (tile.rows.size() - 1) * tile.pitch + tile.columns.size();
    for (std::size_t c = 0; c < 3; ++c) {
      const simd::ByteLookup table(tables_[c]);
      std::uint8_t* const pixels = tile.channels[c];
      for (std::int64_t i = 0; i < count; i += simd::vector_bytes)
        simd::store(pixels + i, table(simd::load<std::uint8_t>(pixels + i)));
    }
  }

  LATHE_INLINE static void store(Element* y, const std::uint8_t* pixels, std::int64_t count, const Pattern& pattern) {
    if constexpr (FloatType<T>) {
      const auto value = [&](std::int64_t i, int phase) LATHE_INLINE_BODY {
        return (simd::load<float>(pixels + i) - simd::load<float>(&pattern.means[phase])) *
               simd::load<float>(&pattern.factors[phase]);
      };
      std::int64_t done = 0;
      for (; done + 3 * lanes <= count; done += 3 * lanes) {
        simd::unroll<3>([&](int v) { simd::store(y + done + v * lanes, value(done + v * lanes, v * lanes)); });
      }
      simd::for_each_vector<float>(count - done, [&](std::int64_t i, auto some) {
        simd::store(y + done + i, value(done + i, static_cast<int>(i)), some);
      });
    } else {
      copy_row(as_bits(y), pixels, count);
    }
  }

  Element* y_;
  Position strides_;
  bool planar_;
  bool looks_up_ = false;
  std::array<std::array<std::uint8_t, 256>, 3> tables_{};
  std::array<Pattern, 3> steady_{};
  Pattern in_turns_{};
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
