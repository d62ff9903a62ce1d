// The filter's side of Winograd's method, which is worked out once.
#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/conv/winograd_transforms.hpp"
#include "lathe/cpu/kernels/gemm/packed_weights.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

inline constexpr int combined_block = 8;

/// The sum of `count` whole lines, each times its factor. Blocks of a fixed size are what gcc -O2 will vectorise.
template <class Out>
LATHE_KERNEL void combine_lines(Out* result, Strided<const double> lines, const double* factors, std::int64_t count) {
  for (std::int64_t first = 0; first < lines.stride; first += combined_block) {
    simd::Array<double, combined_block> sums{};
    for (std::int64_t k = 0; k < count; ++k) {
      keep_rolled();
      simd::unroll<combined_block>([&](int i) { sums[i] += factors[k] * lines[k][first + i]; });
    }
    simd::unroll<combined_block>([&](int i) { result[first + i] = static_cast<Out>(sums[i]); });
  }
}

/// Transforms the rows of the filter and then its columns, in double precision. The result has a matrix for each chunk
/// of output channels and each point, in the order of use.
template <class Scheme, class T>
LATHE_COMPACT PackedWeights<Scheme, Side::right> transform_filter(const Weights<T>& filter, std::int64_t side,
                                                                  std::int64_t chunk) {
  constexpr double scale = FloatType<T> ? 1 : 1 << Winograd<4>::integer_shift;
  const auto factor_of = side == 6 ? filter_factor<6> : filter_factor<4>;
  const std::int64_t inputs = filter.size.i;
  const std::int64_t matrices = ceil_div(filter.size.o, chunk) * side * side;
  PackedWeights<Scheme, Side::right> packed(matrices, chunk, inputs);
  const std::int64_t taps = filter.size.h;
  const std::int64_t length = round_up(inputs, combined_block);
  Packed<typename Weights<T>::Value> result(length);
  Packed<double> buffer((taps * taps + taps) * length + side * taps);
  // A line for each cell of the filter, and for each of its rows.
  const Strided<double> cells{buffer.data(), length};
  const Strided<double> rows = cells.from(taps * taps, 0);
  const Strided<double> factors{rows[taps], taps};
  for (std::int64_t i = 0; i < side * taps; ++i) factors.data[i] = factor_of(i / taps, i % taps, taps);

  for (std::int64_t o = 0; o < filter.size.o; ++o) {
    for (std::int64_t cell = 0; cell < taps * taps; ++cell) {
      const auto* const values = filter.channel(o) + cell * inputs;
      double* const line = cells[cell];
      for (std::int64_t i = 0; i < inputs; ++i) line[i] = scale * static_cast<double>(values[i]);
    }
    for (int w = 0; w < side; ++w) {
      for (std::int64_t ky = 0; ky < taps; ++ky) combine_lines(rows[ky], cells.from(ky * taps, 0), factors[w], taps);
      for (int h = 0; h < side; ++h) {
        combine_lines(result.data(), rows, factors[h], taps);
        packed.set((o / chunk * side + h) * side + w, o % chunk, result.data());
      }
    }
  }
  for (std::int64_t matrix = 0; matrix < matrices; ++matrix) packed.seal(matrix);
  return packed;
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
