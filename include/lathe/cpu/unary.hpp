#pragma once

#include <array>
#include <cstdint>
#include <tuple>

#include "lathe/cpu/kernels/elementwise/byte_table.hpp"
#include "lathe/cpu/kernels/elementwise/map.hpp"
#include "lathe/ops/unary.hpp"
#include "lathe/simd/functions.hpp"

namespace lathe::detail {
inline namespace LATHE_ISA {
namespace cpu {

/// `count` is a multiple of a pack's lanes.
template <class Element>
LATHE_KERNEL void unary_packs(Unary kind, Element* y, std::int64_t count, const Element* x) {
  using simd::Floats, simd::Pack;
  const auto each = [=](const auto& function) LATHE_INLINE_BODY {
    for (std::int64_t i = 0; i < count; i += Pack::lanes) simd::append_pack(y + i, function(simd::next_pack(x + i)));
  };
  const auto each_vector = [&](const auto& function) LATHE_INLINE_BODY {
    each([&](const Pack& v) LATHE_INLINE_BODY { return simd::each(function, v); });
  };
  switch (kind) {
    case Unary::floor: return each_vector([](Floats v) { return simd::floor(v); });
    case Unary::ceil: return each_vector([](Floats v) { return simd::ceil(v); });
    case Unary::round: return each_vector([](Floats v) { return simd::round(v); });
    case Unary::sign: return each_vector([](Floats v) { return simd::sign(v); });
    case Unary::log: return each([](const Pack& v) { return simd::log(v); });
    case Unary::rsqrt: return each([](const Pack& v) { return simd::inverse_root(v); });
    case Unary::sin:
    case Unary::cos:
      return each([quarter = kind == Unary::cos ? 1 : 0](const Pack& v) { return simd::sine(v, quarter); });
    case Unary::erf: return each([](const Pack& v) { return simd::erf(v); });
  }
}

}  // namespace cpu
}  // namespace LATHE_ISA

template <class T, class Layout>
struct UnaryImpl<T, Layout, Cpu> {
  static void run(Cpu& backend, Unary kind, const View<const T, Layout>& x, const View<T, Layout>& y) {
    const cpu::Launch launch(backend, "unary",
                             (FloatType<T> && kind > Unary::sign ? 16 : 6) * static_cast<double>(y.shape().size()));
    const StridedLoops<2> loops = cpu::broadcast_loops(std::array{describe(x), describe(y)});
    if constexpr (FloatType<T>) {
      const auto packs = [kind](auto* to, std::int64_t count, const auto* from) {
        cpu::unary_packs(kind, to, count, from);
      };
      cpu::map_elements(launch, loops, std::tuple{x.data()}, y.data(),
                        [&](auto* to, std::int64_t count, const auto* from) {
                          cpu::in_whole_steps<simd::Pack::lanes>(to, count, packs, from);
                        });
    } else {
      const ByteTable table = unary_table(kind, x.quantization(), y.quantization(), stored_range<T>);
      cpu::map_elements(launch, loops, std::tuple{cpu::as_bits(x.data())}, cpu::as_bits(y.data()),
                        [&](std::uint8_t* to, std::int64_t count, const std::uint8_t* from) {
                          cpu::look_up_row(to, count, from, table);
                        });
    }
  }
};

}  // namespace lathe::detail
