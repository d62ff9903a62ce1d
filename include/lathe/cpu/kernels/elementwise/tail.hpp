// The 8-bit maps as tails of a layer: they work on a piece of its bytes while that is in the nearest cache.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "lathe/cpu/kernels/base/epilogue.hpp"
#include "lathe/cpu/kernels/elementwise/map.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T>
class MapTail : public BlockTail<T> {
 public:
  void finish(const Epilogue<T>& layer, typename BlockTail<T>::Requantize requantize, const SumBlock<T>& block,
              bool by_row) const final {
    Buffer<typename T::storage, map_tile_bytes> own;
    std::uint8_t* const bytes = as_bits(own.data());
    StagedInput<std::uint8_t> staged;
    const std::int64_t width = std::min<std::int64_t>(block.columns, map_tile_bytes);
    const std::int64_t height = map_tile_bytes / std::max<std::int64_t>(width, 1);
    for (std::int64_t column = 0; column < block.columns; column += width) {
      for (std::int64_t row = 0; row < block.rows; row += height) {
        const std::int64_t columns = std::min(width, block.columns - column);
        const SumBlock<T> piece{block.sums.from(row, column),
                                block.residual.from_if_present(row, column),
                                {own.data(), columns},
                                std::min(height, block.rows - row),
                                columns,
                                block.first_channel + (by_row ? row : column)};
        (layer.*requantize)(piece);
        const Strided<std::uint8_t> y = as_bits(block.y.from(row, column));
        const bool joined = piece.rows == 1 || y.stride == columns;
        for (const Tail* tail = this; tail != nullptr; tail = tail->next.get())
          static_cast<const MapTail*>(tail)->apply(joined && !tail->next ? y.data : bytes, bytes, piece, by_row,
                                                   staged);
        if (!joined) copy_rows(y, {bytes, columns}, piece.rows, columns);
      }
    }
  }

 protected:
  /// `x` and `y` have the piece's rows without gaps, and may be the same.
  virtual void apply(std::uint8_t* y, const std::uint8_t* x, const SumBlock<T>& piece, bool by_row,
                     StagedInput<std::uint8_t>& staged) const = 0;
};

/// `Kernel` is one of `map_elements`, with one input.
template <class T, class Kernel>
class UnaryTail final : public MapTail<T> {
 public:
  explicit UnaryTail(const Kernel& kernel) : kernel_(kernel) {}

 private:
  void apply(std::uint8_t* y, const std::uint8_t* x, const SumBlock<T>& piece, bool /*by_row*/,
             StagedInput<std::uint8_t>& /*staged*/) const override {
    kernel_(y, piece.rows * piece.columns, x);
  }

  Kernel kernel_;
};

/// With two.
template <class T, class Kernel>
class BinaryTail final : public MapTail<T> {
 public:
  BinaryTail(const Kernel& kernel, const PairTail& pair)
      : kernel_(kernel), x_is_first_(pair.x_is_first), constants_(pair.constants.begin(), pair.constants.end()) {}

 private:
  void apply(std::uint8_t* y, const std::uint8_t* x, const SumBlock<T>& piece, bool by_row,
             StagedInput<std::uint8_t>& staged) const override {
    Strided<const std::uint8_t> source = as_bits(piece.residual);
    if (!constants_.empty())
      source = {reinterpret_cast<const std::uint8_t*>(constants_.data()) + piece.first_channel, by_row ? 1 : 0};
    const std::uint8_t* const other =
        staged.fetch(source, by_row && !constants_.empty() ? 0 : 1, piece.rows, piece.columns);
    kernel_(y, piece.rows * piece.columns, x_is_first_ ? x : other, x_is_first_ ? other : x);
  }

  Kernel kernel_;
  bool x_is_first_;
  std::vector<std::byte> constants_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
