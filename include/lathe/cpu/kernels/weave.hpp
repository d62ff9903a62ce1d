// The two commonest ways to shuffle a line, which need no table: taking turns between a few runs, and taking every few
// elements of one. Each ends with a vector that overlaps the one before.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "lathe/simd/memory.hpp"
#include "lathe/simd/shuffle.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Where a line starts in the input and in the output, in elements.
struct Line {
  std::int64_t from, to;
};

/// A line of `count` rounds, each of which takes something from every start.
struct Pattern {
  std::array<std::int64_t, 4> starts{};
  std::int64_t count = 0;
  void (*kernel)(const Pattern&, void* y, const void* x, std::span<const Line>) = nullptr;
};

/// y[ways i + k] = x[starts[k] + i], for a count of at least a vector.
template <class Raw, int ways>
LATHE_KERNEL void weave_lines(const Pattern& pattern, void* y, const void* x, std::span<const Line> lines) {
  constexpr int lanes = simd::lanes<Raw>;
  const auto starts = pattern.starts;
  const std::int64_t last = pattern.count - lanes;
  for (const Line line : lines) {
    const Raw* const from = static_cast<const Raw*>(x) + line.from;
    Raw* const to = static_cast<Raw*>(y) + line.to;
    const auto move = [&](std::int64_t i) LATHE_INLINE_BODY {
      simd::Array<simd::Vec<Raw>, ways> v;
      simd::unroll<ways>([&](int k) { v[k] = simd::load<Raw>(from + starts[static_cast<std::size_t>(k)] + i); });
      simd::unroll<ways / 2>([&](int /*round*/) {
        const auto old = v;
        simd::unroll<ways / 2>([&](int k) {
          const auto zipped = simd::zip(old[k], old[k + ways / 2]);
          v[2 * k] = zipped[0];
          v[2 * k + 1] = zipped[1];
        });
      });
      simd::unroll<ways>([&](int k) { simd::store(to + ways * i + k * lanes, v[k]); });
    };
    for (std::int64_t i = 0; i < last; i += lanes) move(i);
    move(last);
  }
}

/// Of each `step` elements from `x` on, the first or the last.
template <int step, bool last, class Raw>
LATHE_INLINE simd::Vec<Raw> load_one_in(const Raw* x) {
  if constexpr (step == 1) {
    return simd::load<Raw>(x);
  } else {
    return simd::unzip(load_one_in<step / 2, last>(x),
                       load_one_in<step / 2, last>(x + step / 2 * simd::lanes<Raw>))[last ? 1 : 0];
  }
}

/// y[i] = x[starts[0] + step i], for a count of more than a vector. It reads the elements in between, and none beyond.
template <class Raw, int step>
LATHE_KERNEL void thin_lines(const Pattern& pattern, void* y, const void* x, std::span<const Line> lines) {
  const std::int64_t start = pattern.starts[0];
  const std::int64_t last = pattern.count - simd::lanes<Raw>;
  for (const Line line : lines) {
    const Raw* const from = static_cast<const Raw*>(x) + (line.from + start);
    Raw* const to = static_cast<Raw*>(y) + line.to;
    for (std::int64_t i = 0; i < last; i += simd::lanes<Raw>)
      simd::store(to + i, load_one_in<step, false>(from + step * i));
    simd::store(to + last, load_one_in<step, true>(from + (step * last - (step - 1))));
  }
}

/// `sources` has the place of each element of a line, and none is negative. The kernel is null if neither way fits.
template <class Raw>
Pattern find_pattern(std::span<const std::int32_t> sources, std::int64_t origin) {
  const auto steps_by = [&](std::size_t distance, std::int32_t step) {
    for (std::size_t i = distance; i < sources.size(); ++i) {
      if (sources[i] != sources[i - distance] + step) return false;
    }
    return true;
  };
  Pattern pattern;
  const std::int64_t length = std::ssize(sources);
  if (length <= simd::lanes<Raw>) return pattern;
  for (std::size_t k = 0; k < 4; ++k) pattern.starts[k] = origin + sources[k];
  for (const int ways : {2, 4}) {
    if (steps_by(1, ways)) return {pattern.starts, length, ways == 2 ? thin_lines<Raw, 2> : thin_lines<Raw, 4>};
    if (length % ways == 0 && length / ways >= simd::lanes<Raw> && steps_by(static_cast<std::size_t>(ways), 1))
      return {pattern.starts, length / ways, ways == 2 ? weave_lines<Raw, 2> : weave_lines<Raw, 4>};
  }
  return pattern;
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
