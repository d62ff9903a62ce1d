// When a convolution is cheaper by Winograd's method, and with which tile.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <cstdlib>
#include <numeric>

#include "lathe/cpu/kernels/conv/winograd_transforms.hpp"
#include "lathe/ops/convolution.hpp"
#include "lathe/simd/dot.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Transformed 8-bit values take 16 bits, which is no loss unless the CPU has a dot product of bytes.
template <class T>
inline constexpr bool has_winograd = simd::DotFor<T>::values_per_word < 4;

/// A dilated tile's cells lie that far apart, and a strip holds all those between them.
inline constexpr std::int64_t most_winograd_dilation = 32;

/// The tiles of `m` outputs, each `dilation` from the next, that cover an axis.
constexpr std::int64_t winograd_tiles(std::int64_t outputs, std::int64_t m, std::int64_t dilation) {
  return outputs / (m * dilation) * dilation + std::min(outputs % (m * dilation), dilation);
}

/// Partial sums may wrap around, as long as the whole of each, which is four times too large, fits 32 bits.
template <QuantizedType T>
bool exact_by_winograd(const Weights<T>& weights) {
  const auto add = [](std::int64_t total, int value) { return total + std::abs(value); };
  for (std::int64_t o = 0; o < weights.size.o; ++o) {
    const std::int64_t total = std::accumulate(weights.channel(o), weights.channel(o + 1), std::int64_t{0}, add);
    if ((255 * total) << Winograd<4>::integer_shift > stored_range<S32>.upper) return false;
  }
  return weights.size.h == 3;
}

/// The outputs along a tile's side with which a layer is cheapest: 4, 2, or 1 for the plain product.
template <class Layout, class T>
LATHE_COMPACT int best_winograd_tile(const ConvLayer<T>& layer) {
  constexpr int depth = simd::DotFor<T>::values_per_word;
  const ConvSpec& spec = layer.spec;
  const Size2d dilation = spec.window.dilation;
  const bool forced = spec.algorithm == Algorithm::winograd;
  const std::int64_t channels = std::min(spec.input_channels, spec.output_channels);
  ConvSpec undilated = spec;
  if (std::max(dilation.h, dilation.w) <= most_winograd_dilation) undilated.window.dilation = 1;
  // With few channels the transforms cost more than they save.
  if (!forced && (spec.algorithm == Algorithm::direct || !undilated.suits_winograd() || channels < 16 * depth))
    return 1;
  if constexpr (QuantizedType<T>) {
    if (!exact_by_winograd(layer.weights)) return 1;
  }

  // Without a hint, expect what most networks do: half the size for twice the channels.
  const Size2d size = spec.expected_size != 0 ? spec.expected_size : std::max<std::int64_t>(3584 / channels, 7);
  const std::int64_t taps = spec.window.size.h;
  const auto cost = [&](int m) __attribute__((noinline)) {
    const auto points = static_cast<double>((m + taps - 1) * (m + taps - 1));
    // At 8 floats a cycle, reading a weight takes as long as using it for 2 tiles, or for 8 once they pass 12 MB.
    const bool cached = points * static_cast<double>(spec.input_channels * spec.output_channels) <= 3e6 * depth;
    const double reading = (cached ? 0.25 : 1) * simd::floats_a_cycle;
    // The plain product skips the rows of padding that a dilated window has many of.
    const std::int64_t rows =
        m == 1 ? size.h - std::min(dilation.h - 1, size.h) * 2 / 3 : winograd_tiles(size.h, m, dilation.h);
    const std::int64_t columns = m == 1 ? size.w : ceil_div(size.w, m * dilation.w) * dilation.w;
    // In NCHW it has the pixels in its lanes, and so takes whole vectors of them.
    const std::int64_t step = m == 1 && std::same_as<Layout, NCHW> ? simd::lanes<float> : 1;
    return points * (static_cast<double>(round_up(rows * columns, step)) + reading);
  };
  const int best = FloatType<T> && taps == 3 && cost(4) <= cost(2) ? 4 : 2;
  return forced || cost(best) < cost(1) ? best : 1;
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
