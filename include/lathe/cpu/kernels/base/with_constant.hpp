// From a number that is known at run time to a kernel that was compiled for it.
#pragma once

#include <cstdint>

#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Calls `body(simd::Constant<value>{})` if `value` is among `values`, and returns whether it is.
template <int... values, class Body>
LATHE_INLINE bool with_constant([[maybe_unused]] std::int64_t value, [[maybe_unused]] const Body& body) {
  return ((value == values && (body(simd::Constant<values>{}), true)) || ...);
}

/// Calls `body` with an unsigned integer of so many bytes.
template <class Body>
LATHE_INLINE void with_bits(std::int64_t bytes, const Body& body) {
  with_constant<1, 2, 4>(bytes, [&]<int size>(simd::Constant<size>)
                                    LATHE_INLINE_BODY { body(simd::Bits<simd::Array<std::uint8_t, size>>{}); });
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
