// Narrow weights times floats. One row streams the weights and widens them in registers. Many rows share a widened
// pass of them, which GEMM's tiles then take.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/gemm/vector_tile.hpp"
#include "lathe/cpu/kernels/projection/panels.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// The chunks that are widened at a time.
inline constexpr int chunks_per_pass = 4;

/// The sums of one panel. `x` is padded to whole chunks.
template <class Reader>
LATHE_KERNEL void stream_row(Reader panel, const float* x, std::int64_t chunks, float* sums) {
  using simd::Floats;
  PanelRow<Floats> totals{Floats(0), Floats(0)};
  for (; chunks > 0; --chunks, x += chunk_size, panel.advance()) {
    simd::Array<Floats, 4> parts{Floats(0), Floats(0), Floats(0), Floats(0)};
    panel.for_each_weight([&](int k, int part, int v, Floats weights) LATHE_INLINE_BODY {
      parts[part % 2 * 2 + v] = simd::fma(weights, Floats(x[k]), parts[part % 2 * 2 + v]);
    });
    simd::unroll<2>([&](int v) {
      const Floats sum = parts[v] + parts[2 + v];
      totals[v] = Reader::integers ? simd::fma(sum, panel.scale(v), totals[v]) : totals[v] + sum;
    });
  }
  simd::unroll<2>([&](int v) { simd::store(sums + v * Reader::lanes, totals[v]); });
}

/// Into a row for each input, of `Panels::group` floats.
template <class Reader>
LATHE_KERNEL void widen_chunks(Reader& reader, std::int64_t chunks, float* to) {
  Reader panel = reader;
  for (; chunks > 0; --chunks, to += chunk_size * Panels::group, panel.advance()) {
    PanelRow<simd::Floats> scales;
    simd::unroll<Reader::integers ? 2 : 0>([&](int v) { scales[v] = panel.scale(v); });
    panel.for_each_weight([&](int k, int /*part*/, int v, simd::Floats weights) LATHE_INLINE_BODY {
      if constexpr (Reader::integers) weights *= scales[v];
      simd::store(to + k * Panels::group + v * Reader::lanes, weights);
    });
  }
  reader = panel;
}

/// The sums of the group of outputs from `first` on. `widened` has room for a pass.
template <class Reader>
void multiply_floats(const Panels& panels, std::int64_t first, Strided<const float> x, std::int64_t rows,
                     float* widened, Strided<float> sums) {
  constexpr int count = Panels::group / Panels::width;
  const std::int64_t chunks = panels.format().chunks();
  simd::Array<Reader, count> readers;
  for (int i = 0; i < count; ++i) readers[i] = panels.reader<Reader>(first + i * Panels::width);
  for (std::int64_t done = 0; done < chunks; done += chunks_per_pass) {
    const std::int64_t some = std::min<std::int64_t>(chunks - done, chunks_per_pass);
    for (int i = 0; i < count; ++i) widen_chunks(readers[i], some, widened + i * Panels::width);
    Product<simd::FloatDot> p{
        .rows = rows, .columns = Panels::group, .words = some * chunk_size, .left = x.from(0, done * chunk_size)};
    p.bind<Side::right>({widened, Panels::group}, nullptr, 0);
    if (done > 0) p.partial = sums;
    multiply_on_vectors<Side::right>(p, Destination<float>{sums});
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
