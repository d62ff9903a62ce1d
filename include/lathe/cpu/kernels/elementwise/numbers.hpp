// Any type's elements as the numbers that they mean, in 32-bit lanes.
#pragma once

#include <concepts>
#include <cstdint>

#include "lathe/core/quantization.hpp"
#include "lathe/simd/memory.hpp"
#include "lathe/simd/prefetch.hpp"
#include "lathe/simd/widen.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Floats, or integers for the types that are plain ones.
template <class T>
LATHE_INLINE auto load_numbers(const typename T::storage* x, auto lanes,
                               [[maybe_unused]] const Quantization& quantization) {
  if constexpr (FloatType<T>) {
    return simd::load<float>(x, lanes);
  } else if constexpr (QuantizedType<T>) {
    return xsimd::to_float(simd::load<std::int32_t>(x, lanes) - quantization.zero_point) * quantization.scale;
  } else if constexpr (!std::same_as<T, S16>) {
    return simd::load<std::int32_t>(x, lanes);
  } else if constexpr (std::same_as<decltype(lanes), simd::Whole>) {
    return simd::widen(simd::cast<std::int16_t>(simd::load_first<simd::vector_bytes / 2>(x)))[0];
  } else {
    return simd::widen(simd::load<std::int16_t>(x, lanes))[0];
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
