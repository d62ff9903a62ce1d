#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <tuple>

#include "lathe/cpu/kernels/elementwise/map.hpp"
#include "lathe/cpu/kernels/elementwise/numbers.hpp"
#include "lathe/ops/cast.hpp"
#include "lathe/simd/functions.hpp"
#include "lathe/simd/shuffle.hpp"

namespace lathe::detail {
inline namespace LATHE_ISA {
namespace cpu {

template <class From, class To>
struct Caster {
  LATHE_KERNEL void operator()(typename To::storage* y, std::int64_t count, const typename From::storage* x) const {
    if constexpr (std::same_as<To, S16>) {
      in_whole_steps<simd::lanes<std::int16_t>>(
          y, count,
          [](std::int16_t* to, std::int64_t whole, const auto* from) LATHE_INLINE_BODY {
            const auto half = [&](std::int64_t i) {
              return simd::cast<std::uint16_t>(converted(load_numbers<From>(from + i, simd::Whole{}, {})));
            };
            for (std::int64_t i = 0; i < whole; i += simd::lanes<std::int16_t>)
              simd::store_bits(to + i, simd::unzip(half(i), half(i + simd::lanes<float>))[0]);
          },
          x);
    } else {
      write_row(y, count, [=](std::int64_t i, auto lanes) LATHE_INLINE_BODY {
        if constexpr (sizeof *y == sizeof(float)) simd::expect_stores(y + i);
        return converted(load_numbers<From>(x + i, lanes, {}));
      });
    }
  }

 private:
  LATHE_INLINE static auto converted(simd::Ints v) {
    if constexpr (FloatType<To>) {
      return xsimd::to_float(v);
    } else {
      return std::same_as<To, U8> ? v & simd::Ints(0xff) : v;
    }
  }

  LATHE_INLINE static auto converted(simd::Floats v) {
    using simd::Ints;
    if constexpr (FloatType<To>) {
      return v;
    } else {
      const Ints beyond(std::bit_cast<std::int32_t>(0x1p31F));
      const Ints size = simd::select(simd::size_bits(v) > Ints(simd::infinity_bits), Ints(0), simd::size_bits(v));
      const Ints negative = simd::bits_of(v) >> 31;
      const Ints cut = xsimd::to_int(simd::cast<float>(xsimd::min(size, beyond - Ints(1))));
      const Ints whole =
          simd::select(size < beyond, (cut ^ negative) - negative, Ints(stored_range<S32>.upper) ^ negative);
      return std::same_as<To, S32>
                 ? whole
                 : xsimd::min(xsimd::max(whole, Ints(stored_range<To>.lower)), Ints(stored_range<To>.upper));
    }
  }
};

}  // namespace cpu
}  // namespace LATHE_ISA

template <class From, class To, class Layout>
struct CastImpl<From, To, Layout, Cpu> {
  static void run(Cpu& backend, const View<const From, Layout>& x, const View<To, Layout>& y) {
    cpu::map_elements(cpu::Launch(backend, "cast", 4 * static_cast<double>(y.shape().size())),
                      cpu::broadcast_loops(std::array{describe(x), describe(y)}), std::tuple{x.data()}, y.data(),
                      cpu::Caster<From, To>{});
  }
};

}  // namespace lathe::detail
