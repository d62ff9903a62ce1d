#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <tuple>

#include "lathe/cpu/kernels/elementwise/map.hpp"
#include "lathe/cpu/kernels/elementwise/numbers.hpp"
#include "lathe/ops/compare.hpp"

namespace lathe::detail {
inline namespace LATHE_ISA {
namespace cpu {

/// For the kinds up to `less_equal`.
template <class T>
struct Comparer {
  using Element = typename T::storage;

  Compare kind;
  Quantization of_a, of_b;

  LATHE_KERNEL void operator()(std::uint8_t* mask, std::int64_t count, const Element* a, const Element* b) const {
    const auto each = [&, self = *this](const auto& test, int yes) LATHE_INLINE_BODY {
      write_row(mask, count, [&](std::int64_t i, auto lanes) LATHE_INLINE_BODY {
        const auto holds = test(load_numbers<T>(a + i, lanes, self.of_a), load_numbers<T>(b + i, lanes, self.of_b));
        if constexpr (ComputeType<T>) {
          return simd::cast<std::int32_t>(
              xsimd::select(holds, simd::cast<float>(simd::Ints(yes)), simd::cast<float>(simd::Ints(1 - yes))));
        } else {
          return simd::select(holds, simd::Ints(yes), simd::Ints(1 - yes));
        }
      });
    };
    if (kind == Compare::less) return each(std::less<>(), 1);
    if (kind == Compare::less_equal) return each(std::less_equal<>(), 1);
    each(std::equal_to<>(), kind == Compare::equal ? 1 : 0);
  }
};

}  // namespace cpu
}  // namespace LATHE_ISA

template <class T, class Layout>
struct CompareImpl<T, Layout, Cpu> {
  static void run(Cpu& backend, Compare kind, const View<const T, Layout>& first, const View<const T, Layout>& second,
                  const View<U8, Layout>& mask) {
    const bool swaps = kind >= Compare::greater;
    const View<const T, Layout>& a = swaps ? second : first;
    const View<const T, Layout>& b = swaps ? first : second;
    if (swaps) kind = kind == Compare::greater ? Compare::less : Compare::less_equal;
    cpu::map_elements(cpu::Launch(backend, "compare", 4 * static_cast<double>(mask.shape().size())),
                      cpu::broadcast_loops(std::array{describe(a), describe(b), describe(mask)}),
                      std::tuple{a.data(), b.data()}, mask.data(),
                      cpu::Comparer<T>{kind, a.quantization(), b.quantization()});
  }
};

}  // namespace lathe::detail
