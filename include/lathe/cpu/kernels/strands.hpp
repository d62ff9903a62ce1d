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
  std::int64_t whole;                      ///< The steps from this one on are not full, and have
  simd::Array<int, Pack::vectors> widths;  ///< so many lanes of each vector.
  int span;                                ///< The lanes of a line.

  /// Each column is a line.
  static Strands of_columns(Strided<const Element> x, Strided<Element> y, int columns, std::int64_t length) {
    return {x, y, lanes, lanes, length, columns == Pack::lanes ? length : 0, first_lanes(columns), 1};
  }

  /// Each of four rows is a line.
  static Strands of_rows(Strided<const Element> x, Strided<Element> y, std::int64_t length) {
    const auto rest = static_cast<int>(length % lanes);
    return {{x.data, lanes}, {y.data, lanes},          x.stride, y.stride, ceil_div(length, lanes),
            length / lanes,  {rest, rest, rest, rest}, lanes};
  }

  static Strands of_row(const Element* x, Element* y, std::int64_t length) {
    constexpr int all = Pack::lanes;
    const auto rest = static_cast<int>(length % all);
    return {{x, all}, {y, all}, lanes, lanes, ceil_div(length, all), length / all, first_lanes(rest), all};
  }

  /// All ones in the lanes that the steps from `whole` on have.
  LATHE_INLINE Pack in_use() const {
    return Pack::of([&](int k) { return simd::first_lanes<float>(widths[k]); });
  }

  /// Of a step that is not full. The other lanes come from `filler`.
  LATHE_KERNEL Pack load_part(std::int64_t step, float filler) const {
    Pack v(filler);
    for (int k = 0; k < Pack::vectors && widths[k] > 0; ++k) {
      const Element* const from = x[step] + k * x_gap;
      v[k] = widths[k] == lanes ? simd::load<float>(from)
                                : simd::load<float>(from, widths[k]) | (v[k] & ~simd::first_lanes<float>(widths[k]));
    }
    return v;
  }

  LATHE_KERNEL void store_part(std::int64_t step, const Element* values) const {
    for (int k = 0; k < Pack::vectors && widths[k] > 0; ++k)
      copy_row(y[step] + k * y_gap, values + k * lanes, widths[k]);
  }

  /// Gives each lane the result of its whole line.
  template <class Combine>
  LATHE_INLINE Pack spread(Pack v, const Combine& combine) const {
    if (span == 1) return v;
    if (span == Pack::lanes) v = combine(combine(v[0], v[1]), combine(v[2], v[3]));
    // Each round halves the lanes of every line, until the first four are the results.
    simd::Floats all =
        simd::pairwise(simd::pairwise(v[0], v[1], combine), simd::pairwise(v[2], v[3], combine), combine);
    simd::unroll<std::countr_zero(unsigned{lanes / 4})>(
        [&](int /*round*/) { all = simd::pairwise(all, all, combine); });
    const auto results = simd::to_array(all);
    return Pack::of([&](int k) { return simd::Floats(results[k]); });
  }

  /// Calls `visit(step, element)` for what one lane of the pack holds in some steps.
  template <class Visit>
  void for_each_in_lane(int lane, Range some, const Visit& visit) const {
    const std::int64_t end = lane % lanes < widths[lane / lanes] ? some.end : std::min(some.end, whole);
    for (std::int64_t step = some.begin; step < end; ++step) visit(step, x[step][lane / lanes * x_gap + lane % lanes]);
  }

 private:
  static simd::Array<int, Pack::vectors> first_lanes(int count) {
    const auto width = [count](int k) { return std::clamp(count - k * lanes, 0, lanes); };
    return {width(0), width(1), width(2), width(3)};
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
