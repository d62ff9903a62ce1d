// Pools that keep the size of dense planes, such as 3x3 with the stride 1 and a padding of 1.
//
// Output i then reads input i plus fixed offsets, so a plane is one long row however short its own rows are. Down the
// window's columns that is all. Across them, masks drop the cells that belong to the row before or after.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "lathe/cpu/kernels/pool/image.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Kind>
class FlatPooler {
 public:
  using Op = typename Kind::Op;
  using Element = typename Op::Element;
  using Lane = typename Op::Lane;

  FlatPooler(const Kind& kind, const Window& window, bool count_padding)
      : kind_(kind), h_(window.h), w_(window.w), count_padding_(count_padding) {
    const Strided<Lane> table{table_.data(), w_.input + reach};
    for (std::int64_t tap = 0; tap < w_.size; ++tap) {
      const Range real = w_.real_outputs(tap);
      std::memset(table[tap], 0, static_cast<std::size_t>(w_.input) * sizeof(Lane));
      std::memset(table[tap] + real.begin, 0xff, static_cast<std::size_t>(real.size()) * sizeof(Lane));
    }
    for (std::int64_t i = 0; Op::rounds && i < w_.input; ++i) {
      table[w_.size][i] = Lane{1} / static_cast<Lane>(counted_cells(w_, i, count_padding));
    }
    for (std::int64_t row = 0; row < w_.size + (Op::rounds ? 1 : 0); ++row) {
      for (std::int64_t i = 0; i < reach; i += w_.input) {
        copy_row(table[row] + w_.input + i, table[row], std::min<std::int64_t>(w_.input, reach - i));
      }
    }
  }

  /// Some rows of each of some planes, at most `capacity` outputs that follow one another in `y`.
  void run(Element* y, Strided<const Element> planes, std::int64_t count, Range rows) {
    const std::int64_t width = w_.input;
    const Strided<Lane> partial{partial_.data() + margin, rows.size() * width};
    for_each_window_run(h_, count_padding_, rows, max_elements, [&](const WindowRun& run) {
      pool_rows<Op, false, Lane, 3>(partial.from(0, (run.outputs.begin - rows.begin) * width),
                                    planes.from(0, run.first_cell * width), TapOffsets(run.taps, h_.dilation * width),
                                    count, run.outputs.size() * width,
                                    Divided{Op::rounds ? 1 / static_cast<float>(run.divisor) : 1});
    });
    across(y, partial.data, count * partial.stride);
  }

 private:
  static constexpr int lanes = Op::width;
  static constexpr int reach = 4 * lanes;
  static constexpr std::int64_t capacity = flat_vectors * lanes;
  static constexpr int margin = 64;

  struct Divided {
    float factor;

    LATHE_INLINE void operator()(Lane* y, simd::Vec<Lane> v, auto count) const {
      if constexpr (Op::rounds) v *= simd::Floats(factor);
      simd::store(y, v, count);
    }
  };

  LATHE_KERNEL void across(Element* y, const Lane* x, std::int64_t length) const {
    const auto finish = kind_.finish(1, 1);
    const WindowAxis w = w_;
    const std::int64_t advance = reach % w.input;
    for (std::int64_t first = 0, column = 0; first < length; first += reach) {
      const Lane* table = table_.values + column;
      const Lane* cells = x + first - w.before;
      const auto masked = [&](int i) {
        return ElementMask<Merger<Op>>(simd::load_bits<std::uint8_t>(table + i * lanes))(
            simd::load<Lane>(cells + i * lanes));
      };
      simd::Array<simd::Vec<Lane>, 4> v;
      simd::unroll<4>([&](int i) { v[i] = masked(i); });
      for (std::int64_t tap = 1; tap < w.size; ++tap) {
        table += w.input + reach;
        cells += w.dilation;
        simd::unroll<4>([&](int i) { v[i] = Op::combine(v[i], masked(i)); });
      }
      if constexpr (Op::rounds)
        simd::unroll<4>([&](int i) { v[i] *= simd::load<float>(table + w.input + reach + i * lanes); });

      Buffer<Element, reach> last;
      Element* const to = first + reach <= length ? y + first : last.data();
      simd::unroll<4>([&](int i) { finish(to + i * lanes, v[i], simd::Whole{}); });
      if (first + reach > length) copy_row(y + first, last.data(), length - first);
      column += advance - (column + advance >= w.input ? w.input : 0);
    }
  }

  Kind kind_;
  WindowAxis h_, w_;
  bool count_padding_;
  // For each tap a row of masks, and then one of the reciprocal divisors. Each goes on into the next row for a block.
  Buffer<Lane, capacity> table_;
  Buffer<Lane, capacity + 2 * margin + reach> partial_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
