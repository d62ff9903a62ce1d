// Running sums. They start again from zero in each lap, and the laps' totals are added up in double precision, so the
// error does not grow with the length.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "lathe/cpu/kernels/base/axis_slices.hpp"
#include "lathe/simd/scan.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Element>
struct Scan {
  using Lane = std::conditional_t<std::is_integral_v<Element>, std::uint32_t, float>;
  using Total = std::conditional_t<std::is_integral_v<Element>, std::uint32_t, double>;
  using Vector = simd::Vec<Lane>;

  static constexpr int lanes = simd::lanes<Lane>;
  static constexpr int lap = 48;     ///< In steps, each of which rounds once.
  static constexpr int tile = 1024;  ///< The most columns at a time.
  /// For `for_each_line_group`.
  static constexpr int rows = 1, columns = lanes, shortest = lanes;

  bool exclusive, reverse;

  void along(Strided<const Element> x, Strided<Element> y, std::int64_t count, std::int64_t length) const {
    reverse ? scan_rows<-1>(x, y, count, length) : scan_rows<1>(x, y, count, length);
  }

  LATHE_KERNEL void across(Strided<const Element> x, Strided<Element> y, std::int64_t count,
                           std::int64_t length) const {
    if (reverse) {
      x = {x[length - 1], -x.stride};
      y = {y[length - 1], -y.stride};
    }
    const bool before = exclusive;
    Buffer<Lane, tile> sums;
    Buffer<Lane, tile> bases;
    Buffer<Total, tile> totals;
    const auto padded = static_cast<int>(round_up(count, lanes));
    fill_row(sums.data(), Lane{}, padded);
    fill_row(bases.data(), Lane{}, padded);

    // A few rows at a time keep the sums in registers. More would be more streams than prefetchers follow.
    const auto down = [&]<int height>(simd::Constant<height>, std::int64_t first) LATHE_INLINE_BODY {
      simd::for_each_vector<Lane>(count, [&](std::int64_t i, auto width) LATHE_INLINE_BODY {
        Vector sum = simd::load<Lane>(sums.data() + i);
        const Vector base = simd::load<Lane>(bases.data() + i);
        simd::Array<Vector, height> terms;
        simd::unroll<height>([&](int row) { terms[row] = simd::load<Lane>(x[first + row] + i, width); });
        simd::unroll<height>([&](int row) {
          const Vector next = sum + terms[row];
          simd::store(y[first + row] + i, Vector(base + (before ? sum : next)), width);
          sum = next;
        });
        simd::store(sums.data() + i, sum);
      });
    };
    std::int64_t row = 0;
    for (; row + 4 <= length; row += 4) {
      down(simd::Constant<4>{}, row);
      if (std::is_integral_v<Element> || (row + 4) % lap != 0) continue;
      if (row < lap) std::fill_n(totals.data(), padded, Total{});
      for (int first = 0; first < padded; first += lanes) end_lap(&totals[first], &bases[first], &sums[first]);
    }
    for (; row < length; ++row) down(simd::Constant<1>{}, row);
  }

 private:
  /// Of a constant length, which compilers vectorise at -O2.
  LATHE_INLINE static void end_lap(Total* totals, Lane* bases, Lane* sums) {
    for (int i = 0; i < lanes; ++i) {
      totals[i] += static_cast<Total>(sums[i]);
      bases[i] = static_cast<Lane>(totals[i]);
      sums[i] = 0;
    }
  }

  /// A vector's own running sums wait for nothing, so one addition is all that links it to the next.
  template <int direction>
  LATHE_KERNEL void scan_rows(Strided<const Element> x, Strided<Element> y, std::int64_t count,
                              std::int64_t length) const {
    const bool before = exclusive;
    const std::int64_t whole = length / lanes;
    const auto rest = static_cast<int>(length % lanes);
    for (std::int64_t row = 0; row < count; ++row) {
      Total total = 0;
      Vector base(Lane{});
      Vector sum(Lane{});
      const auto step = [&](std::int64_t i, auto width) LATHE_INLINE_BODY {
        const Vector own = simd::running_sums<direction>(simd::load<Lane>(x[row] + i, width));
        simd::store(y[row] + i, Vector(base + (sum + (before ? simd::shift_lanes<direction>(own) : own))), width);
        sum += simd::repeat_lane<(direction > 0 ? lanes - 1 : 0)>(own);
      };
      for (std::int64_t first = 0; first < whole; first += lap) {
        total += static_cast<Total>(simd::to_array(sum)[0]);
        base = Vector(static_cast<Lane>(total));
        sum = Vector(Lane{});
        const std::int64_t end = std::min(first + lap, whole);
        for (std::int64_t i = first; i < end; ++i)
          step(direction > 0 ? i * lanes : length - (i + 1) * lanes, simd::Whole{});
      }
      if (rest > 0) step(direction > 0 ? length - rest : 0, rest);
    }
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
