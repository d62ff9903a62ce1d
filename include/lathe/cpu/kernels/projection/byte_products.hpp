// Codes times an input that is quantised on the fly. Both have a scale in each chunk, so integer sums last one chunk
// alone, and a tile holds floats beside them.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>

#include "lathe/cpu/kernels/projection/panels.hpp"
#include "lathe/ops/projection.hpp"
#include "lathe/simd/fold.hpp"
#include "lathe/simd/register_barrier.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// A chunk of a row of the input. Those of a tile's rows lie side by side.
struct InputChunk {
  simd::Array<std::int8_t, chunk_size> bytes;
  float scale;
  std::int32_t term;  ///< The bytes' sum times a factor: what cancels the weights' zero point.
};

/// `input_factor`, or 0 for a chunk that counts as zeros or is not finite. A correctly rounded quotient of such small
/// numbers has the exact one's whole part.
LATHE_INLINE simd::Floats input_factors(simd::Ints sizes) {
  using simd::Floats, simd::Ints;
  const Floats quotient = simd::divide(Floats(127 << 16), xsimd::to_float(((sizes >> 16) & Ints(127)) + Ints(129)));
  const Ints whole = simd::cast<std::int32_t>(xsimd::to_float(xsimd::to_int(quotient)));
  const Ints outside =
      ((sizes - Ints(std::bit_cast<std::int32_t>(least_quantized_size))) | (Ints(0x7f7fffff) - sizes)) >> 31;
  return simd::cast<float>((whole + ((Ints(118) - (sizes >> 23)) << 23)) & ~outside);
}

/// `x` is padded to whole chunks, which go to every `step`th place of `to`.
LATHE_KERNEL inline void quantize_row(InputChunk* to, std::int64_t step, const float* x, std::int64_t chunks,
                                      std::int32_t term_factor) {
  using simd::Floats, simd::Ints;
  constexpr int lanes = simd::lanes<float>;
  constexpr int vectors = chunk_size / lanes;
  for (std::int64_t first = 0; first < chunks; first += lanes, x += lanes * chunk_size) {
    const int count = static_cast<int>(std::min<std::int64_t>(chunks - first, lanes));
    Buffer<Ints, lanes> parts;
    const auto fold = [&](const auto& combine)
                          LATHE_INLINE_BODY { return simd::fold_each([&](int i) { return parts[i]; }, combine); };
    for (int i = 0; i < lanes; ++i) parts[i] = Ints(0);
    for (int i = 0; i < count; ++i) {
      simd::unroll<vectors>([&](int v) {
        parts[i] =
            xsimd::max(parts[i], simd::load_bits<std::int32_t>(x + i * chunk_size + v * lanes) & Ints(0x7fffffff));
      });
    }
    const Ints sizes = fold([](Ints a, Ints b) { return xsimd::max(a, b); });
    const Floats factor = input_factors(sizes);
    const auto factors = simd::to_array(factor);
    for (int i = 0; i < count; ++i) {
      parts[i] = Ints(0);
      simd::unroll<vectors>([&](int v) {
        // An infinity times 0 would be NaN, which has no integer.
        const Floats value = factors[i] == 0 ? Floats(0) : simd::load<float>(x + i * chunk_size + v * lanes);
        const Ints steps = simd::round_to_int(value * factors[i]);
        simd::store(&to[(first + i) * step].bytes[v * lanes], steps);
        parts[i] += steps;
      });
    }
    const auto terms = simd::to_array(fold(std::plus<>()) * Ints(term_factor));
    const Floats not_finite = simd::cast<float>((Ints(0x7f7fffff) - sizes) >> 31);  // 0 or NaN.
    const auto scales = simd::to_array(xsimd::select(factor == Floats(0), not_finite, simd::divide(Floats(1), factor)));
    for (int i = 0; i < count; ++i) {
      to[(first + i) * step].scale = scales[i];
      to[(first + i) * step].term = terms[i];
    }
  }
}

/// What `quantize_row` needs for these weights. Zero points of their own are left to the tile.
template <class Reader>
std::int32_t term_factor_of(const Reader& panel) {
  return panel.zero_points != nullptr ? -1 : Reader::code_offset - (1 << (Reader::bits - 1));
}

/// The sums of one panel and `rows` rows, whose chunks are `step` apart.
template <int rows, class Reader, class Dot = simd::CodeDot>
  requires(!Reader::paired)
LATHE_KERNEL void multiply_bytes(Reader panel, const InputChunk* x, std::int64_t step, std::int64_t chunks,
                                 Strided<float> sums) {
  using simd::Floats, simd::Ints;
  const auto each = [](const auto& body)
                        LATHE_INLINE_BODY { simd::unroll<2 * rows>([&](int i) { body(i, i / 2, i % 2); }); };
  simd::Array<Floats, 2 * rows> totals;
  each([&](int i, int /*r*/, int /*v*/) { totals[i] = Floats(0); });
  for (; chunks > 0; --chunks, x += step, panel.advance()) {
    simd::Array<Ints, 2 * rows> products;
    each([&](int i, int r, int /*v*/) { products[i] = Ints(x[r].term); });
    if (panel.zero_points != nullptr) each([&](int i, int /*r*/, int v) { products[i] *= panel.zero_point(v); });
    simd::Array<Ints, rows> inputs;
    simd::unroll<chunk_size / 4>([&]<int word>(simd::Constant<word>) {
      x = simd::register_barrier_x86(x);  // Or else all the chunk's loads come first, and spill.
      const PanelRow<Ints> codes{panel.codes(word, 0), panel.codes(word, 1)};
      each([&](int i, int r, int v) {
        if (v == 0 && word % Dot::span == 0) inputs[r] = Dot::load(&x[r].bytes[4 * word]);
        products[i] = Dot::template multiply_add<Reader::bits, word % Dot::span>(products[i], inputs[r], codes[v]);
      });
    });
    const PanelRow<Floats> scales{panel.scale(0), panel.scale(1)};
    each([&](int i, int r, int v) {
      totals[i] = simd::fma(xsimd::to_float(products[i]) * x[r].scale, scales[v], totals[i]);
    });
  }
  each([&](int i, int r, int v) { simd::store(sums[r] + v * Reader::lanes, totals[i]); });
}

/// Mixes the bytes of two rows' chunks into the order of `paired_codes`: eight of the first, then eight of the second.
template <int bits>
LATHE_KERNEL void pair_rows(InputChunk* x, std::int64_t step, std::int64_t chunks) {
  for (; chunks > 0; --chunks, x += step) {
    const simd::Array<InputChunk, 2> before{x[0], x[1]};
    simd::unroll<16>([&](int word) {
      const int eight = word / 4;
      const int source = bits == 8 ? 2 * eight + word % 2 : eight / 2 * 4 + eight % 2 + word % 2 * 2;
      std::memcpy(&x[word / 8].bytes[word % 8 * 4], &before[word / 2 % 2].bytes[4 * source], 4);
    });
  }
}

/// The same for rows that are paired. An odd one has a partner, whose sums are written too.
template <int rows, class Reader, class Dot = simd::CodeDot>
  requires Reader::paired
LATHE_KERNEL void multiply_bytes(Reader panel, const InputChunk* x, std::int64_t step, std::int64_t chunks,
                                 Strided<float> sums) {
  using simd::Floats, simd::Ints;
  constexpr int blocks = (rows + 1) / 2 * 4;
  const auto each = [](const auto& body)
                        LATHE_INLINE_BODY { simd::unroll<blocks>([&](int i) { body(i, i / 4 * 2, i % 4); }); };
  const auto for_outputs = [](auto vector, int pair) LATHE_INLINE_BODY { return simd::zip(vector, vector)[pair % 2]; };
  simd::Array<Floats, blocks> totals;
  each([&](int i, int /*r*/, int /*pair*/) { totals[i] = Floats(0); });
  for (; chunks > 0; --chunks, x += step, panel.advance()) {
    simd::Array<Ints, blocks> products;
    each([&](int i, int r, int /*pair*/) { products[i] = simd::zip(Ints(x[r].term), Ints(x[r + 1].term))[0]; });
    if (panel.zero_points != nullptr)
      each([&](int i, int /*r*/, int pair) { products[i] *= for_outputs(panel.zero_point(pair / 2), pair); });
    simd::unroll<chunk_size / 8>([&](int eight) {
      each([&](int i, int r, int pair) {
        const Ints input = simd::load_bits<std::int32_t>(&x[r + eight / 2].bytes[eight % 2 * 16]);
        products[i] = Dot::multiply_add_2x2(products[i], input, panel.paired_codes(eight, pair));
      });
    });
    const PanelRow<Floats> scales{panel.scale(0), panel.scale(1)};
    each([&](int i, int r, int pair) {
      const Floats of_rows = simd::zip(Floats(x[r].scale), Floats(x[r + 1].scale))[0];
      totals[i] = simd::fma(xsimd::to_float(products[i]) * of_rows, for_outputs(scales[pair / 2], pair), totals[i]);
    });
  }
  simd::unroll<blocks / 2>([&](int i) {
    const auto apart = simd::unzip(totals[2 * i], totals[2 * i + 1]);
    simd::unroll<2>([&](int r) { simd::store(sums[i / 2 * 2 + r] + i % 2 * Reader::lanes, apart[r]); });
  });
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
