#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <tuple>

#include "lathe/cpu/kernels/base/activation.hpp"
#include "lathe/cpu/kernels/elementwise/map.hpp"
#include "lathe/ops/gate.hpp"

namespace lathe::detail {
inline namespace LATHE_ISA {
namespace cpu {

template <class Element>
LATHE_KERNEL void gate_row(Element* y, std::int64_t count, const Element* a, const Element* b,
                           const Activation& activation) {
  constexpr int chunk = 512;
  Buffer<float, chunk> openings;
  for (std::int64_t first = 0; first < count; first += chunk) {
    const std::int64_t some = std::min<std::int64_t>(count - first, chunk);
    activate_row(openings.data(), a + first, some, activation);
    write_row(y + first, some, [&](std::int64_t i, auto lanes) LATHE_INLINE_BODY {
      return simd::load<float>(openings.data() + i, lanes) * simd::load<float>(b + first + i, lanes);
    });
  }
}

}  // namespace cpu
}  // namespace LATHE_ISA

template <class T, class Layout>
struct GateImpl<T, Layout, Cpu> {
  static void run(Cpu& backend, const Activation& activation, const View<const T, Layout>& a,
                  const View<const T, Layout>& b, const View<T, Layout>& y) {
    cpu::map_elements(cpu::Launch(backend, "gate", 16 * static_cast<double>(y.shape().size())),
                      cpu::broadcast_loops(std::array{describe(a), describe(b), describe(y)}),
                      std::tuple{a.data(), b.data()}, y.data(),
                      [&](auto... row) { cpu::gate_row(row..., activation); });
  }
};

}  // namespace lathe::detail
