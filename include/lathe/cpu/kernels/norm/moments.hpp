// Means and variances, for the normalisations. Those of floats are merged in doubles, and those of bytes exactly.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "lathe/core/shape.hpp"
#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/ops/byte_norm.hpp"
#include "lathe/simd/arithmetic.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Of some values whose number is known from elsewhere. It starts out uninitialised.
struct Moments {
  double mean;
  double squares;  ///< The sum of (value - mean)^2.

  /// Takes in `added` values after the `count` so far.
  void merge(std::int64_t count, const Moments& other, std::int64_t added) {
    if (count == 0) {
      *this = other;
      return;
    }
    const double share = static_cast<double>(added) / static_cast<double>(count + added);
    const double gap = other.mean - mean;
    mean += gap * share;
    squares += other.squares + gap * gap * (share * static_cast<double>(count));
  }

  /// Of several sets together, which have `count` values each.
  static Moments pooled(const Moments* sets, std::int64_t number, std::int64_t count) {
    double gaps = 0;
    double squared_gaps = 0;
    double within = 0;
    for (std::int64_t i = 0; i < number; ++i) {
      const double gap = sets[i].mean - sets[0].mean;
      gaps += gap;
      squared_gaps += gap * gap;
      within += sets[i].squares;
    }
    const Moments means = about(sets[0].mean, gaps, squared_gaps, 1 / static_cast<double>(number));
    return {means.mean, within + means.squares * static_cast<double>(count)};
  }

  /// `share` is one over the number of values.
  static Moments about(double origin, double deviations, double squared_deviations, double share) {
    const double shift = deviations * share;
    return {origin + shift, std::fabs(squared_deviations - deviations * shift)};  // A maximum might drop a NaN.
  }
};

/// The same for bytes.
struct ExactMoments : ByteTotals {
  void merge(std::int64_t count, const ByteTotals& other, std::int64_t /*added*/) {
    sum = (count == 0 ? 0 : sum) + other.sum;
    squares = (count == 0 ? 0 : squares) + other.squares;
  }

  static ExactMoments pooled(const ExactMoments* sets, std::int64_t number, std::int64_t count) {
    ExactMoments all = sets[0];
    for (std::int64_t i = 1; i < number; ++i) all.merge(i * count, sets[i], count);
    return all;
  }
};

/// What one block holds of each of some lines: channels, pixels, or whatever has statistics of its own.
struct LineSums {
  static constexpr int most_lines = 512;
  /// The squares of so many bytes fit a lane.
  static constexpr std::int64_t most_values = 32768;

  /// Of `count` values a line: the sums of (value - origin) and of its square. A vector may overhang the last line.
  /// Bytes have no origins, and their sums are the bits of integers.
  Buffer<float, most_lines + simd::lanes<std::int16_t>> origins{}, sums{}, squares{};
  std::int64_t count = 0;

  /// Merges them into the moments of `before` earlier values a line.
  void merge_into(Moments* moments, std::int64_t lines, std::int64_t before) const {
    const double share = 1 / static_cast<double>(count);
    for (int i = 0; i < lines; ++i) {
      const Moments added = Moments::about(static_cast<double>(origins[i]), static_cast<double>(sums[i]),
                                           static_cast<double>(squares[i]), share);
      moments[i].merge(before, added, count);
    }
  }

  /// `offset` makes the bytes unsigned.
  void merge_into(ExactMoments* moments, std::int64_t lines, std::int64_t before, std::int64_t offset) const {
    for (int i = 0; i < lines; ++i) {
      const std::int64_t sum = simd::read<std::int32_t>(&sums[i]);
      const std::int64_t raised = sum + offset * count;
      moments[i].merge(before, {raised, simd::read<std::int32_t>(&squares[i]) + offset * (sum + raised)}, count);
    }
  }

  /// The way back, as averages. Each of `groups` has `terms` values, and serves `group` neighbouring lines.
  void assign(std::int64_t lines, const Moments* groups, std::int64_t group, std::int64_t terms) {
    const double share = 1 / static_cast<double>(terms);
    count = 1;
    for (int line = 0; line < lines; ++groups) {
      const auto origin = static_cast<float>(groups->mean);
      const double rest = groups->mean - static_cast<double>(origin);
      const auto square = static_cast<float>(groups->squares * share + rest * rest);
      for (const std::int64_t end = std::min(line + group, lines); line < end; ++line) {
        origins[line] = origin;
        sums[line] = static_cast<float>(rest);
        squares[line] = square;
      }
    }
  }
};

/// All ones in the lanes that the `remaining` lines fill.
LATHE_INLINE simd::Ints lines_in_use(std::int64_t remaining) {
  return simd::first_lanes<std::int32_t>(static_cast<int>(std::min<std::int64_t>(remaining, simd::lanes<float>)));
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
