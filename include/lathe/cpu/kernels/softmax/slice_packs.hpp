// Lines as sequences of packs, for a kernel that has much to do on each element.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/core/shape.hpp"
#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/simd/blocks.hpp"
#include "lathe/simd/pack.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Where the vectors of one operand's packs lie.
template <class Element>
struct PackGrid {
  Element* data;
  std::int64_t bundle, step, gap;  ///< The strides. `gap` leads from one vector of a pack to the next.
  std::int64_t last;               ///< The last step's offset, which may be less than a step after the one before.

  LATHE_INLINE Element* operator()(std::int64_t b, std::int64_t i) const {
    return data + (b * bundle + std::min(i * step, last));
  }
};

/// Some bundles of lines. A bundle is a sequence of packs, and a line has one lane of each, one vector, or all of it.
///
/// What belongs to a whole line, such as its sum, lies in an array of packs, with a lane for each: its entry.
template <class Element>
struct SlicePacks {
  using Pack = simd::Pack;
  static constexpr int lanes = simd::lanes<float>;

  PackGrid<const Element> x;
  PackGrid<Element> y;
  std::int64_t bundles, steps;
  std::int64_t length;  ///< Of a line.
  int span;             ///< The lanes of a line.
  int width;            ///< The lanes that exist. Only a bundle of columns may lack some.
  int repeated;         ///< The lanes of a line that its last step shares with the one before.

  /// Each column is a line. `count` fills whole packs, or is less than one.
  static SlicePacks of_columns(Strided<const Element> x, Strided<Element> y, std::int64_t count, std::int64_t length) {
    const auto grid = [length]<class Value>(Strided<Value> v) {
      return PackGrid<Value>{v.data, Pack::lanes, v.stride, lanes, (length - 1) * v.stride};
    };
    const auto width = static_cast<int>(std::min<std::int64_t>(count, Pack::lanes));
    return {grid(x), grid(y), ceil_div(count, Pack::lanes), length, length, 1, width, 0};
  }

  /// Each row is a line, and fills at least a vector. `count` is a multiple of four, or less than four.
  static SlicePacks of_rows(Strided<const Element> x, Strided<Element> y, std::int64_t count, std::int64_t length) {
    const bool four = count >= Pack::vectors;
    // A lone row that fills no pack stands for all four.
    const int span = four || length < Pack::lanes ? lanes : Pack::lanes;
    const auto grid = [&]<class Value>(Strided<Value> v) {
      const std::int64_t gap = four ? v.stride : span == lanes ? 0 : lanes;
      return PackGrid<Value>{v.data, (four ? Pack::vectors : 1) * v.stride, span, gap, length - span};
    };
    const std::int64_t steps = span == lanes ? ceil_div(length, lanes) : ceil_div(length, Pack::lanes);
    const auto repeated = static_cast<int>(steps * span - length);
    return {grid(x), grid(y), four ? count / Pack::vectors : count, steps, length, span, Pack::lanes, repeated};
  }

  bool columns() const { return span == 1; }
  /// The lines of a bundle.
  int size() const { return columns() ? Pack::lanes : span == lanes ? Pack::vectors : 1; }
  std::int64_t entry(std::int64_t b, int lane) const { return b * size() + lane / span; }
  std::int64_t entries() const { return bundles * size() - (Pack::lanes - width); }

  /// The input's line of an entry, as rows of one element.
  Strided<const Element> line(std::int64_t entry) const {
    if (columns()) return {x.data + entry, x.step};
    return {x(entry / size(), 0) + entry % size() * x.gap, 1};
  }

  /// All ones in the lanes that are the last step's own.
  LATHE_INLINE Pack fresh() const {
    return Pack::of([&](int k) LATHE_INLINE_BODY {
      return ~simd::first_lanes<float>(std::clamp(repeated - (span == lanes ? 0 : k * lanes), 0, lanes));
    });
  }

  /// Each lane's entry.
  LATHE_INLINE Pack spread(const Pack* entries, std::int64_t b) const {
    if (columns()) return entries[b];
    const int next = span == lanes ? 1 : 0;
    const float* const first = reinterpret_cast<const float*>(entries) + (b << 2 * next);
    return Pack::of([&](int k) LATHE_INLINE_BODY { return simd::Floats(simd::read<float>(first + k * next)); });
  }

  /// The way back, in place: from a pack for each bundle, with each line's lanes combined as a tree.
  LATHE_INLINE void collect(Pack* entries, const auto& combine) const {
    auto* const v = reinterpret_cast<float*>(entries);
    std::int64_t count = bundles * Pack::vectors;
    for (int left = span; left > 1; left /= 2, count = (count + 1) >> 1) {
      for (std::int64_t i = 0; i < count; i += 2) {
        const auto pair = simd::load<float>(v + i * lanes);
        simd::store(v + i * (lanes / 2), simd::pairwise(pair, simd::load<float>(v + (i + 1) * lanes), combine));
      }
    }
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
