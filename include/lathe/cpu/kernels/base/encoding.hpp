#pragma once

#include <cstdint>
#include <type_traits>

#include "lathe/core/filter.hpp"
#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// How stored values become a dot's lanes: by a subtraction, which for bytes wraps.
template <class T, class Lane>
struct Encoding {
  using Element = typename T::storage;

  std::int32_t zero_point = 0;

  /// 16 bits have room to take off the zero point. Bytes only move to the range that the instruction wants.
  std::int32_t offset() const {
    if constexpr (sizeof(Lane) > 1) return zero_point;
    return (std::is_signed_v<Element> ? 0 : 128) - (std::is_signed_v<Lane> ? 0 : 128);
  }

  /// The real value 0, stored and encoded.
  Element stored_zero() const { return static_cast<Element>(static_cast<Bias<T>>(zero_point)); }
  std::int32_t zero() const { return zero_point - offset(); }

  auto function() const {
    return [shift = simd::Vec<Lane>(static_cast<Lane>(offset()))](simd::Vec<Lane> v) {
      return FloatType<T> ? v : v - shift;
    };
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
