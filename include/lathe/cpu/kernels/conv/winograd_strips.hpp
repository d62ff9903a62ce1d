// Between the image and Winograd's strips, which hold GEMM's words as [row][cell][channel].
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/conv/winograd_plan.hpp"
#include "lathe/cpu/kernels/gemm/schemes/base.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Scheme, class Layout>
class Strips {
  using T = typename Scheme::Type;
  using Dot = typename Scheme::Dot;
  using Element = typename Scheme::Element;
  using Value = typename Dot::Activation;
  using Word = typename Dot::Word;
  static constexpr int lanes = simd::lanes<Word>;
  static constexpr std::int64_t chunk = winograd_chunk;

 public:
  /// Takes `size` cells under the outputs from `first` on.
  LATHE_KERNEL static void read(const ConvArguments<T>& call, Encoding<T, Value> encoding, Position first, Size2d size,
                                std::int64_t channels, Strided<Word> strip) {
    const std::int64_t cells = size.w;
    const Image<const Element> x = call.x;
    const std::int64_t left = call.window.w.cell(first.w);
    const auto [begin, end] = call.window.w.real_among(first.w, cells);
    for (std::int64_t r = 0; r < size.h; ++r) {
      const Strided<Word> line{strip[r], chunk};
      const std::int64_t row = call.window.h.cell(first.h, r);
      const Range real{begin, row >= 0 && row < call.window.h.input ? end : begin};
      if (!real.empty())
        read_row(x, encoding, x.at({first.n, row, left + begin, first.c}), real.size(), channels, line.from(begin, 0));
      for (const Range padding : {Range{0, real.begin}, Range{real.end, cells}}) {
        for (std::int64_t i = padding.begin * chunk; i < padding.end * chunk; i += lanes) {
          keep_rolled();
          simd::store(line.data + i, simd::Vec<Word>(Word{0}));
        }
      }
    }
  }

  /// Stores `size` outputs from `first` on. NCHW's are turned in `planes`.
  static void write(const ConvArguments<T>& call, const Epilogue<T>& epilogue, Position first, Size2d size,
                    std::int64_t channels, Strided<const Word> strip, Strided<Word> planes) {
    const auto finish = [&](Strided<const Word> sums, const Position& p, std::int64_t rows, std::int64_t columns) {
      epilogue.template finish<Layout>(
          {sums, call.residual.template matrix<Layout>(p), call.y.template matrix<Layout>(p), rows, columns, p.c});
    };
    for (std::int64_t row = 0; row < size.h; ++row, first.h += call.window.h.dilation) {
      if constexpr (std::same_as<Layout, NHWC>) {
        finish({strip[row], chunk}, first, size.w, channels);
      } else {
        for (std::int64_t c = 0; c < channels; c += lanes) {
          to_planes(strip[row] + c, size.w, planes);
          finish(planes, {first.n, first.h, first.w, first.c + c}, std::min<std::int64_t>(channels - c, lanes), size.w);
        }
      }
    }
  }

 private:
  LATHE_INLINE static void read_row(const Image<const Element>& x, Encoding<T, Value> encoding, const Element* source,
                                    std::int64_t cells, std::int64_t channels, Strided<Word> line) {
    const auto encode = encoding.function();
    if constexpr (std::same_as<Layout, NHWC>) {
      constexpr int vectors = chunk / lanes;
      const bool whole = vectors > 4 && channels == chunk * Dot::values_per_word;  // Worth a loop of its own.
      for (std::int64_t cell = 0; whole && cell < cells; ++cell, source += x.strides.w) {
        simd::Array<simd::Vec<Value>, vectors> v;
        simd::unroll<vectors>([&](int i) { v[i] = encode(simd::load<Value>(source + i * simd::lanes<Value>)); });
        simd::unroll<vectors>([&](int i) { simd::store_bits(line[cell] + i * lanes, v[i]); });
      }
      for (std::int64_t cell = 0; !whole && cell < cells; ++cell, source += x.strides.w) {
        simd::for_each_vector<Value>(channels, [&](std::int64_t c, auto count) {
          keep_rolled();
          simd::store_bits(line[cell] + c / Dot::values_per_word, encode(simd::load<Value>(source + c, count)));
        });
      }
    } else {
      constexpr int height = simd::lanes<Value>;
      // The words of a row of the square, from the cells that `load(plane)` gives.
      const auto words = [&](int row, const auto& load) {
        if constexpr (Dot::values_per_word == 1) {
          return load(row);
        } else if constexpr (FloatType<T>) {
          const auto pairs = simd::zip(load(2 * row), load(2 * row + 1));
          return simd::same_bits<simd::Floats>(typename Dot::Sums(pairs[0], pairs[1]));
        } else {
          const simd::Ints pairs = (load(2 * row) & simd::Ints(0xffff)) | (load(2 * row + 1) << 16);
          return simd::cast<float>(encode(simd::cast<Value>(pairs)));
        }
      };
      for (std::int64_t c = 0; c < channels; c += height) {
        // Lanes past the last channel repeat it, and meet a weight of zero or none.
        const std::int64_t last = std::min<std::int64_t>(channels - c, height) - 1;
        const Strided<const Element> planes{source + c * x.strides.c, x.strides.c};
        const std::int64_t readable = x.readable(planes[last], cells);
        for (std::int64_t cell = 0; cell < cells; cell += lanes) {
          simd::Array<simd::Floats, lanes> square;
          if (readable - cell >= lanes && last == height - 1) {
            simd::unroll<lanes>([&](int i) {
              square[i] = words(i, [&](int plane) { return simd::load<Word>(planes[plane] + cell); });
            });
          } else {
            simd::Array<simd::Floats, lanes> edge;
            for (int i = 0; i < lanes; ++i) {
              edge[i] = words(i, [&](std::int64_t plane) {
                return simd::load_up_to<Word>(planes[std::min(plane, last)] + cell, readable - cell);
              });
            }
            square = edge;
          }
          simd::transpose(square);
          simd::unroll<lanes>([&](int i) { simd::store_bits(line[cell + i] + c / Dot::values_per_word, square[i]); });
        }
      }
    }
  }

  LATHE_KERNEL static void to_planes(const Word* line, std::int64_t cells, Strided<Word> planes) {
    for (std::int64_t cell = 0; cell < cells; cell += lanes) {
      simd::Array<simd::Floats, lanes> square;
      simd::unroll<lanes>([&](int i) { square[i] = simd::load<float>(line + (cell + i) * chunk); });
      simd::transpose(square);
      simd::unroll<lanes>([&](int i) { simd::store(planes[i] + cell, square[i]); });
    }
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
