#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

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
    if constexpr (sizeof(Element) == 1) {
      // With one quantisation the real values are in the bytes' order, unless they overflow.
      if (of_a == of_b && of_a.scale < 0x1p119F) return as_bytes(mask, count, as_bits(a), as_bits(b));
    }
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

 private:
  /// a < b if the greater one differs from `a`, and a <= b unless b < a.
  LATHE_INLINE void as_bytes(std::uint8_t* mask, std::int64_t count, const std::uint8_t* a,
                             const std::uint8_t* b) const {
    using simd::Bytes;
    if (kind == Compare::less_equal) std::swap(a, b);
    const Bytes sign(std::is_signed_v<Element> ? 0x80 : 0);
    const Bytes ordered(kind >= Compare::less ? 0xff : 0);
    const Bytes negated(kind == Compare::equal || kind == Compare::less_equal ? 1 : 0);
    simd::for_each_vector<std::uint8_t>(count, [&](std::int64_t i, auto lanes) LATHE_INLINE_BODY {
      const Bytes first = simd::load<std::uint8_t>(a + i, lanes) ^ sign;
      const Bytes other = xsimd::max(simd::load<std::uint8_t>(b + i, lanes) ^ sign, first & ordered);
      simd::expect_stores(mask + i);
      simd::store(mask + i, xsimd::min(first ^ other, Bytes(1)) ^ negated, lanes);
    });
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
