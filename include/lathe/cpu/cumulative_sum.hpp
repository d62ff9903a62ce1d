#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/reduce/scan.hpp"
#include "lathe/ops/cumulative_sum.hpp"

namespace lathe::detail {

template <class T, class Layout>
struct CumulativeSumImpl<T, Layout, Cpu> {
  using Element = typename T::storage;
  using Scan = cpu::Scan<Element>;

  static void run(Cpu& backend, const CumulativeSumParams& params, const View<const T, Layout>& x,
                  const View<T, Layout>& y) {
    const cpu::AxisSlices lines(params.axis, describe(x), describe(y));
    const cpu::Launch launch(backend, lines.contiguous ? "scan_rows" : "scan_columns",
                             4 * static_cast<double>(x.shape().size()));
    const Scan scan{params.exclusive, params.reverse};
    if (lines.contiguous) return cpu::for_each_line_group(launch, lines, x.data(), y.data(), scan);

    // Wider groups than `for_each_line_group` makes, so that memory is read in long runs.
    const cpu::Partition tiles =
        cpu::split_axis(launch.workers(), lines.others.count(), lines.side.size, Scan::tile, 4 * Scan::lanes);
    cpu::run_ranges(launch, lines.others.count() * tiles.parts(), [&](Range items, cpu::Scratch /*scratch*/) {
      for (std::int64_t item = items.begin; item < items.end; ++item) {
        const Range columns = tiles[item % tiles.parts()];
        const auto [from, to] = lines.others[item / tiles.parts()];
        scan.across({x.data() + from + columns.begin, lines.line.strides[0]},
                    {y.data() + to + columns.begin, lines.line.strides[1]}, columns.size(), lines.line.size);
      }
    });
  }
};

}  // namespace lathe::detail
