#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>

#include "lathe/core/strided_loops.hpp"
#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/ops/fill_border.hpp"

namespace lathe::detail {

/// Every row is made from the interior alone, so rows can be done in any order.
template <class T, class Layout>
struct FillBorderImpl<T, Layout, Cpu> {
  using Call = FillBorderCall<T, Layout, Host>;
  using Element = typename T::storage;
  static constexpr bool planar = std::same_as<Layout, NCHW>;

  static void run(Cpu& backend, const Call& call) {
    const Shape<Layout>& shape = call.image.shape();
    const std::int64_t border = shape.h * shape.w - call.rows.size() * call.columns.size();
    const cpu::Launch launch(backend, "fill_border", 8 * static_cast<double>(shape.n * shape.c * border));
    const std::int64_t planes = planar ? shape.c : 1;
    const cpu::Partition bands = cpu::split_axis(launch.workers(), shape.n * planes, shape.h, 64);

    cpu::run_ranges(launch, shape.n * planes * bands.parts(), [&](Range items, cpu::Scratch /*scratch*/) {
      for (std::int64_t item = items.begin; item < items.end; ++item) {
        const std::int64_t image = item / bands.parts();
        fill_band(call, {call.image.data({.n = image / planes, .c = image % planes}), call.image.strides().h},
                  bands[item % bands.parts()]);
      }
    });
  }

 private:
  static void fill_band(const Call& call, cpu::Strided<Element> image, Range band) {
    const std::int64_t channels = planar ? 1 : call.image.shape().c;
    const std::int64_t stride = call.image.strides().w;
    const auto source = [&](Range interior, std::int64_t i) {
      return call.mode == Border::constant || interior.contains(i) ? i : border_source(call.mode, interior, i);
    };
    // `count` runs of `length` elements, `step` apart.
    const auto put = [&](Element* to, const Element* from, std::int64_t step, std::int64_t count, std::int64_t length) {
      if (call.mode != Border::constant) return cpu::copy_rows<Element>({to, step}, {from, step}, count, length);
      for (std::int64_t i = 0; i < count; ++i) cpu::fill_row(to + i * step, call.constant, length);
    };

    for (std::int64_t row = band.begin, end = 0; row < band.end; row = end) {
      const bool inside = call.rows.contains(row);
      end = inside ? std::min(call.rows.end, band.end) : row + 1;
      Element* const to = image[row];
      const Element* const from = image[source(call.rows, row)];
      for (const Range side : {Range{0, call.columns.begin}, Range{call.columns.end, call.image.shape().w}}) {
        for (std::int64_t column = side.begin; column < side.end; ++column) {
          put(to + column * stride, from + source(call.columns, column) * stride, image.stride, end - row, channels);
        }
      }
      if (inside || call.columns.empty()) continue;
      const std::int64_t first = call.columns.begin * stride;
      const std::int64_t joined = stride == channels ? call.columns.size() : 1;
      put(to + first, from + first, stride, call.columns.size() / joined, joined * channels);
    }
  }
};

}  // namespace lathe::detail
