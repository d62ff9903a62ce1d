#pragma once

#include <array>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "lathe/cpu/kernels/elementwise/map.hpp"
#include "lathe/ops/select.hpp"
#include "lathe/simd/prefetch.hpp"

namespace lathe::detail {
inline namespace LATHE_ISA {
namespace cpu {

template <class Raw>
struct Selector {
  using Lane = std::conditional_t<sizeof(Raw) == 1, Raw, std::make_signed_t<Raw>>;

  LATHE_KERNEL void operator()(Raw* y, std::int64_t count, const std::uint8_t* mask, const Raw* a, const Raw* b) const {
    simd::for_each_vector<Lane>(count, [&](std::int64_t i, auto lanes) LATHE_INLINE_BODY {
      using Vector = simd::Vec<Lane>;
      simd::expect_stores(y + i);
      const Vector ones = Vector(Lane{0}) - xsimd::min(simd::load<Lane>(mask + i, lanes), Vector(Lane{1}));
      const Vector no = simd::load<Lane>(b + i, lanes);
      simd::store(y + i, no ^ ((no ^ simd::load<Lane>(a + i, lanes)) & ones), lanes);
    });
  }
};

}  // namespace cpu
}  // namespace LATHE_ISA

template <class T, class Layout>
struct SelectImpl<T, Layout, Cpu> {
  static void run(Cpu& backend, const View<const U8, Layout>& mask, const View<const T, Layout>& a,
                  const View<const T, Layout>& b, const View<T, Layout>& y) {
    using Raw = simd::Bits<typename T::storage>;
    cpu::map_elements(cpu::Launch(backend, "select", sizeof(Raw) * static_cast<double>(y.shape().size())),
                      cpu::broadcast_loops(std::array{describe(mask), describe(a), describe(b), describe(y)}),
                      std::tuple{mask.data(), cpu::as_bits(a.data()), cpu::as_bits(b.data())}, cpu::as_bits(y.data()),
                      cpu::Selector<Raw>{});
  }
};

}  // namespace lathe::detail
