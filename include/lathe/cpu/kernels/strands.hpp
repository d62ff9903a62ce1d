// Lines as a sequence of packs, for a kernel that has much to do on each element.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "lathe/core/shape.hpp"
#include "lathe/cpu/kernels/rows.hpp"
#include "lathe/simd/blocks.hpp"
#include "lathe/simd/pack.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Each step is a pack. A line has one of its lanes, one of its vectors, or all of it.
template <class Element>
struct Strands {
  using Pack = simd::Pack;
  static constexpr int lanes = simd::lanes<float>;

  Strided<const Element> x;  ///< The first vector of each step.
  Strided<Element> y;
  std::int64_t x_gap, y_gap;  ///< From one vector of a step to the next.
  std::int64_t steps;
  std::int64_t whole;  ///< The steps from this one on are not full. They have
  int rest;            ///< so many lanes from the first vector on, and
  int rest_gap;        ///< so many fewer from each further one.
  int span;            ///< The lanes of a line.

  /// Each column is a line.
  static Strands of_columns(Strided<const Element> x, Strided<Element> y, int columns, std::int64_t length) {
    return {x, y, lanes, lanes, length, columns == Pack::lanes ? length : 0, columns, lanes, 1};
  }

  /// Each of four rows is a line, or the first alone.
  static Strands of_rows(Strided<const Element> x, Strided<Element> y, bool four, std::int64_t length) {
    const int span = four ? lanes : Pack::lanes;
    const std::int64_t whole = four ? length / lanes : length / Pack::lanes;
    const auto rest = static_cast<int>(length - whole * span);
    return {{x.data, span},
            {y.data, span},
            four ? x.stride : lanes,
            four ? y.stride : lanes,
            whole + (rest > 0 ? 1 : 0),
            whole,
            rest,
            four ? 0 : lanes,
            span};
  }

  /// The lanes of vector k in a step that is not full.
  LATHE_INLINE int width(int k) const { return std::clamp(rest - k * rest_gap, 0, lanes); }

  /// All ones in the lanes that the steps from `whole` on have.
  LATHE_INLINE Pack in_use() const {
    Pack masks;
    for (int k = 0; k < Pack::vectors; ++k) masks[k] = simd::first_lanes<float>(width(k));
    return masks;
  }

  /// Of a step that is not full. The other lanes come from `filler`.
  LATHE_KERNEL Pack load_part(std::int64_t step, float filler) const {
    Pack v(filler);
    for (int k = 0; k < Pack::vectors && width(k) > 0; ++k) {
      const Element* const from = x[step] + k * x_gap;
      v[k] = width(k) == lanes ? simd::load<float>(from)
                               : simd::load<float>(from, width(k)) | (v[k] & ~simd::first_lanes<float>(width(k)));
    }
    return v;
  }

  LATHE_KERNEL void store_part(std::int64_t step, const Element* values) const {
    for (int k = 0; k < Pack::vectors && width(k) > 0; ++k) copy_row(y[step] + k * y_gap, values + k * lanes, width(k));
  }

  /// Gives each lane the sum of its whole line, or else its maximum, which may pass over a NaN.
  LATHE_KERNEL void spread(Pack& v, bool sum) const {
    const auto combine = [sum](simd::Floats a, simd::Floats b) { return sum ? a + b : simd::clamp_below(a, b); };
    if (span == 1) return;
    if (span == Pack::lanes) v = combine(combine(v[0], v[1]), combine(v[2], v[3]));
    // Each round halves the lanes of every line, until the first four are the results.
    simd::Floats all =
        simd::pairwise(simd::pairwise(v[0], v[1], combine), simd::pairwise(v[2], v[3], combine), combine);
    simd::unroll<std::countr_zero(unsigned{lanes / 4})>(
        [&](int /*round*/) { all = simd::pairwise(all, all, combine); });
    const auto results = simd::to_array(all);
    v = Pack::of([&](int k) { return simd::Floats(results[k]); });
  }

  /// Calls `visit(step, element)` for what one lane of the pack holds in some steps.
  template <class Visit>
  void for_each_in_lane(int lane, Range some, const Visit& visit) const {
    const std::int64_t end = lane % lanes < width(lane / lanes) ? some.end : std::min(some.end, whole);
    for (std::int64_t step = some.begin; step < end; ++step) visit(step, x[step][lane / lanes * x_gap + lane % lanes]);
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
