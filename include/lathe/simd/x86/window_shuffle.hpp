#pragma once

#include "lathe/simd/portable/window_shuffle.hpp"
#include "lathe/simd/x86/intrinsics.hpp"

#if LATHE_VECTOR_BITS == 512

namespace lathe::detail::inline LATHE_ISA::simd {

/// AVX-512 permutes lanes of 2 or 4 bytes across the whole vector.
template <class Raw>
  requires(sizeof(Raw) > 1)
struct WindowShuffle {
  static constexpr int width = lanes<Raw>;
  using Starts = Array<std::int32_t, 1>;

  static constexpr Raw index(std::uint32_t element) { return static_cast<Raw>(element < width ? element : ~0U); }

  LATHE_INLINE static Vec<Raw> pick(const void* source, const Starts& starts, Vec<Raw> indices) {
    Vec<Raw> window = simd::load_bits<Raw>(static_cast<const std::uint8_t*>(source) + starts[0]);
    asm("" : "+v"(window.data));  // Or else two picks from one window would each load it.
    if constexpr (sizeof(Raw) == 2)
      return _mm512_maskz_permutexvar_epi16(_mm512_cmpge_epi16_mask(indices, Ints(0)), indices, window);
    if constexpr (sizeof(Raw) == 4)
      return _mm512_maskz_permutexvar_epi32(_mm512_cmpge_epi32_mask(indices, Ints(0)), indices, window);
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::simd

#endif
