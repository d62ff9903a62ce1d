// Running sums within a vector of 32-bit lanes. The compilers' own shuffles find each instruction set's best moves.
#pragma once

#include <cstdint>
#include <utility>

#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// Lane i is lane `first + i * step` of `v`, or 0 if there is none.
template <int first, int step, class Lane, int... i>
LATHE_INLINE Vec<Lane> pick_lanes(Vec<Lane> v, std::integer_sequence<int, i...> /*lanes*/) {
  using Words [[gnu::vector_size(vector_bytes)]] = std::int32_t;
  constexpr int both = 2 * lanes<Lane>;
  const auto words = LATHE_SAME_BITS(Words, v.data);
#ifdef __clang__
  const Words picked = __builtin_shufflevector(words, Words{}, (first + i * step + both) % both...);
#else
  const Words picked = __builtin_shuffle(words, Words{}, Words{(first + i * step + both) % both...});
#endif
  return Vec<Lane>(LATHE_SAME_BITS(typename Vec<Lane>::register_type, picked));
}

/// Towards the last lane, or if `by` is negative towards the first. Zeros come in.
template <int by, class Lane>
LATHE_INLINE Vec<Lane> shift_lanes(Vec<Lane> v) {
  return simd::pick_lanes<-by, 1>(v, std::make_integer_sequence<int, lanes<Lane>>{});
}

template <int lane, class Lane>
LATHE_INLINE Vec<Lane> repeat_lane(Vec<Lane> v) {
  return simd::pick_lanes<lane, 0>(v, std::make_integer_sequence<int, lanes<Lane>>{});
}

/// Each lane plus all before it, or if `step` is -1 all after it.
template <int step, class Lane>
LATHE_INLINE Vec<Lane> running_sums(Vec<Lane> v) {
  if constexpr (step == lanes<Lane> || -step == lanes<Lane>) {
    return v;
  } else {
    return simd::running_sums<2 * step>(Vec<Lane>(v + simd::shift_lanes<step>(v)));
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::simd
