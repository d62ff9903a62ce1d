// Copies of an image's windows into the rows of a matrix.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/base/transpose.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/ops/window.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// For one image, or for one channel of it, with elements as their bits.
template <class Raw>
class PatchWriter {
 public:
  /// The most pixels that one call takes.
  static constexpr std::int64_t most_pixels = 128;

  PatchWriter(const Window& window, const Position& strides, Raw padding)
      : h_(window.h), w_(window.w), strides_(strides), padding_(padding) {}

  /// Rows of (ky, kx, c) from contiguous channels.
  LATHE_KERNEL void from_pixels(Strided<Raw> y, const Raw* x, Range pixels, std::int64_t channels) const {
    const bool joined = w_.dilation == 1 && strides_.w == channels;
    for (std::int64_t i = 0; i < pixels.size(); ++i) {
      const std::int64_t out_row = (pixels.begin + i) / w_.output;
      const std::int64_t out_column = (pixels.begin + i) % w_.output;
      const Range rows = h_.real_taps(out_row);
      const Range columns = w_.real_taps(out_column);
      if (rows.size() < h_.size || columns.size() < w_.size) fill_row(y[i], padding_, h_.size * w_.size * channels);
      const std::int64_t cells = joined ? columns.size() : 1;
      for (std::int64_t ky = rows.begin; ky < rows.end; ++ky) {
        for (std::int64_t kx = columns.begin; kx < columns.end; kx += cells) {
          copy_row(y[i] + (ky * w_.size + kx) * channels,
                   x + (h_.cell(out_row, ky) * strides_.h + w_.cell(out_column, kx) * strides_.w), cells * channels);
        }
      }
    }
  }

  /// Rows of (c, ky, kx) from planes. Each column is a shifted piece of a plane, so columns are gathered as rows and
  /// then transposed.
  void from_planes(Strided<Raw> y, const Raw* x, Range pixels, std::int64_t channels) const {
    const std::int64_t taps = h_.size * w_.size;
    const Partition blocks = Partition::at_most(channels * taps, side);
    Buffer<Raw, side * most_pixels> gathered;
    for (std::int64_t part = 0; part < blocks.parts(); ++part) {
      const Range block = blocks[part];
      const Strided<Raw> columns{gathered.data(), pixels.size()};
      for (std::int64_t k = block.begin; k < block.end; ++k) {
        gather(columns[k - block.begin], x + k / taps * strides_.c, pixels, k % taps / w_.size, k % w_.size);
      }
      transpose_matrix(y.from(0, block.begin), columns, block.size(), pixels.size());
    }
  }

  /// A matrix of (ky, kx) rows for each of some contiguous channels, `matrix_stride` apart.
  void to_matrices(Strided<Raw> y, std::int64_t matrix_stride, const Raw* x, Range pixels,
                   std::int64_t channels) const {
    // The cells are those of whole rows if the rows follow one another, and else of one row at a time.
    const std::int64_t taps = h_.size * w_.size;
    const std::int64_t rows = y.stride == taps ? pixels.size() : 1;
    const Partition blocks = Partition::at_most(rows * taps, most_pixels);
    Buffer<Raw, side * most_pixels> gathered;
    for (std::int64_t first = 0; first < channels; first += side) {
      const Strided<Raw> cells{gathered.data(), std::min(side, channels - first)};
      for (std::int64_t row = 0; row < pixels.size(); row += rows) {
        for (std::int64_t part = 0; part < blocks.parts(); ++part) {
          const Range block = blocks[part];
          gather_cells(cells, x + first, pixels.begin + row + block.begin / taps, block.begin % taps, block.size());
          transpose_matrix<Raw>({y[row] + first * matrix_stride + block.begin, matrix_stride}, cells, block.size(),
                                cells.stride);
        }
      }
    }
  }

 private:
  static constexpr std::int64_t side = 128 / sizeof(Raw);

  /// What one tap sees of a plane, for each of the pixels.
  LATHE_KERNEL void gather(Raw* y, const Raw* plane, Range pixels, std::int64_t ky, std::int64_t kx) const {
    constexpr int lanes = simd::lanes<Raw>;
    const Range real = w_.real_outputs(kx);
    fill_row(y, padding_, pixels.size());
    for (std::int64_t out_row = pixels.begin / w_.output; out_row * w_.output < pixels.end; ++out_row) {
      const std::int64_t row = h_.cell(out_row, ky);
      const std::int64_t start = out_row * w_.output;
      const Range run{std::max(real.begin, pixels.begin - start), std::min(real.end, pixels.end - start)};
      if (row < 0 || row >= h_.input || run.empty()) continue;
      Raw* const to = y + (start + run.begin - pixels.begin);
      const Raw* const from = plane + (row * strides_.h + w_.cell(run.begin, kx));
      if (w_.stride == 1) {
        copy_row(to, from, run.size());
        continue;
      }
      std::int64_t i = 0;
      for (; w_.stride == 2 && i + lanes < run.size(); i += lanes) {
        simd::store(to + i, simd::unzip(simd::load<Raw>(from + 2 * i), simd::load<Raw>(from + 2 * i + lanes))[0]);
      }
      for (; i < run.size(); ++i) to[i] = simd::read<Raw>(from + i * w_.stride);
    }
  }

  /// The channels of `count` cells, from one tap of one pixel's window on.
  LATHE_KERNEL void gather_cells(Strided<Raw> y, const Raw* x, std::int64_t pixel, std::int64_t tap,
                                 std::int64_t count) const {
    Position out{.h = pixel / w_.output, .w = pixel % w_.output};
    Position k{.h = tap / w_.size, .w = tap % w_.size};
    const auto wraps = [](std::int64_t& index, std::int64_t size) {
      return (index = index + 1 < size ? index + 1 : 0) == 0;
    };
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t row = h_.cell(out.h, k.h);
      const std::int64_t column = w_.cell(out.w, k.w);
      if (row >= 0 && row < h_.input && column >= 0 && column < w_.input) {
        copy_row(y[i], x + (row * strides_.h + column * strides_.w), y.stride);
      } else {
        fill_row(y[i], padding_, y.stride);
      }
      if (wraps(k.w, w_.size) && wraps(k.h, h_.size) && wraps(out.w, w_.output)) ++out.h;
    }
  }

  WindowAxis h_, w_;
  Position strides_;
  Raw padding_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
