// Patches as a table of where their cells lie, for a tile that gathers its left rows by itself.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/conv/patch_block.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Scheme>
struct PatchTable {
  using Element = typename Scheme::Element;
  static constexpr int per_word = Scheme::Dot::values_per_word;

  /// A cell must be whole words. Those of a stem are so few that packing them together is quicker.
  static bool suits(const ConvArguments<typename Scheme::Type>& call, std::int64_t channels) {
    return call.x.strides.c == 1 && channels % per_word == 0 && (call.window.taps() == 1 || channels >= 4 * per_word);
  }

  /// [tap][pixel]. `padding` is one cell of it.
  LATHE_KERNEL static void fill(const PatchBlock<Scheme>& block, const void** table, const Element* padding) {
    const auto& [h, w] = block.window;
    const std::int64_t pixels = block.pixels.size();
    const std::int64_t step = std::min(w.stride, w.input) * block.x.strides.w;
    for (std::int64_t tap = 0; tap < h.size * w.size; ++tap) {
      const std::int64_t ky = tap / w.size;
      const std::int64_t kx = tap % w.size;
      const Range real_columns = w.real_outputs(kx);
      Position pixel = block.first_pixel();
      for (const void** const end = table + pixels; table != end;) {
        const std::int64_t count = std::min<std::int64_t>(w.output - pixel.w, end - table);
        const std::int64_t row = h.cell(pixel.h, ky);
        const std::int64_t begin = std::clamp<std::int64_t>(real_columns.begin - pixel.w, 0, count);
        const std::int64_t real =
            row >= 0 && row < h.input ? std::clamp(real_columns.end - pixel.w, begin, count) - begin : 0;
        table = std::fill_n(table, begin, padding);
        if (real > 0) {
          const Element* const first = block.x.at({pixel.n, row, w.cell(pixel.w + begin, kx), 0});
#pragma GCC unroll 4
          for (std::int64_t i = 0; i < real; ++i) table[i] = first + i * step;
        }
        table = std::fill_n(table + real, count - begin - real, padding);
        pixel = pixel.h + 1 < h.output ? Position{pixel.n, pixel.h + 1, 0, 0} : Position{pixel.n + 1, 0, 0, 0};
      }
    }
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
