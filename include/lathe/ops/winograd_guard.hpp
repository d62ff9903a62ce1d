// Winograd's rounding errors grow with all of a tile's inputs, and one NaN among them reaches all of its outputs. So by
// default a back end finds the outputs whose own window is far lighter than the heaviest in their tile, or whose tile
// could overflow, and sums those directly.
//
// A cell's *load* is the sum of its channels' magnitudes, each times how much the filter makes of that channel, and a
// window's is that of its cells. On real activations the windows of a tile seldom differ by more than a few times.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "lathe/ops/weights.hpp"

namespace lathe::detail {

/// By which the heaviest window of a tile may outweigh one that Winograd makes.
inline constexpr int most_load_ratio = 16;
/// The same where it computes in F16.
inline constexpr int most_half_load_ratio = 4;

/// Writes each input channel's share in a load: the most that it weighs in an output, beside that output's heaviest
/// weight. Returns the greatest magnitude of all weights.
template <FloatType T>
LATHE_COMPACT float find_gains(const Weights<T>& weights, float* gains) {
  const std::int64_t channels = weights.size.i;
  // No channel counts for less, so that a finite load bounds every input.
  std::fill_n(gains, channels, 0x1p-16F);
  float largest = 0;
  for (std::int64_t o = 0; o < weights.size.o; ++o) {
    const float* const values = weights.channel(o);
    float peak = 0;
    for (std::int64_t k = 0; k < weights.depth(); ++k) peak = std::max(peak, std::fabs(values[k]));
    for (std::int64_t k = 0; peak > 0 && k < weights.depth(); k += channels) {
      for (std::int64_t i = 0; i < channels; ++i) gains[i] = std::max(gains[i], std::fabs(values[k + i]) / peak);
    }
    largest = std::max(largest, peak);
  }
  return largest;
}

}  // namespace lathe::detail
