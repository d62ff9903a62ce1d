// The average of 3x3 cells on planes of floats, as in Inception and ShuffleNet.
#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/base/strips_3x3.hpp"
#include "lathe/cpu/kernels/base/with_constant.hpp"
#include "lathe/ops/pool2d.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Element>
class Average3x3 {
 public:
  using Strips = Strips3x3<Element>;

  /// The input and the output have at least two rows.
  Average3x3(const Window& window, bool count_padding) : window_(window) {
    const auto cells = [&](const WindowAxis& axis, Edge edge) {
      return edge == Edge::none ? 3 : counted_cells(axis, edge == Edge::before ? 0 : axis.output - 1, count_padding);
    };
    for (const Edge down : {Edge::none, Edge::before, Edge::after}) {
      for (const Edge across : {Edge::none, Edge::before, Edge::after}) {
        const auto rows = static_cast<float>(cells(window.h, down));
        float* const factors = factors_.data() + place(down, across);
        std::fill_n(factors, Strips::width, 1 / (rows * 3));
        factors[across == Edge::before ? 0 : Strips::width - 1] =
            1 / (rows * static_cast<float>(cells(window.w, across)));
      }
    }
  }

  void run(Strided<Element> y, Strided<const Element> x, Range rows) const {
    with_constant<1, 2>(window_.w.stride, [&]<int stride>(simd::Constant<stride>) { walk<stride>(y, x, rows); });
  }

 private:
  using Floats = simd::Floats;

  template <int stride>
  LATHE_KERNEL void walk(Strided<Element> y, Strided<const Element> x, Range rows) const {
    Strips::template walk<stride>(y, x, window_, rows, Rule{Floats(-0.0F), factors_.values});
  }

  static int place(Edge down, Edge across) {
    return (3 * static_cast<int>(down) + static_cast<int>(across)) * Strips::width;
  }

  struct Rule {
    Floats start;  // Adding -0 changes nothing, so compilers leave it out.
    const float* factors;

    LATHE_INLINE static Floats add(Floats sum, const Cells3& cells, int /*ky*/) {
      return sum + (cells[0] + cells[1] + cells[2]);
    }

    LATHE_INLINE Floats ending(Edge down, Edge across, int column) const {
      return simd::load<float>(factors + place(down, across) + column);
    }

    LATHE_INLINE static Floats finish(Floats sum, Floats factor) { return sum * factor; }
  };

  Buffer<float, 9 * Strips::width> factors_;  // The reciprocal divisors of a strip, for each pair of edges.
  Window window_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
