#pragma once

#include "lathe/simd/x86/dot.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// The unpacks and the pack all work inside each 128-bit block, so the lanes come back in order.
class ShortSums {
 public:
  ShortSums() = default;
  LATHE_INLINE explicit ShortSums(std::int32_t start) : low_(start), high_(start) {}

  LATHE_INLINE void add(Shorts a, const std::int16_t* weight) { add(a, a, Ints(static_cast<std::uint16_t>(*weight))); }

  LATHE_INLINE void add(Shorts a, Shorts b, const std::int16_t* weights) {
    add(a, b, Ints(simd::read<std::int32_t>(weights)));
  }

  template <int shift>
  LATHE_INLINE Shorts shifted() const {
    return LATHE_MM(packs_epi32)(low_ >> shift, high_ >> shift);
  }

 private:
  LATHE_INLINE void add(Shorts a, Shorts b, Ints weights) {
    low_ = x86::add_pair_products(low_, LATHE_MM(unpacklo_epi16)(a, b), weights);
    high_ = x86::add_pair_products(high_, LATHE_MM(unpackhi_epi16)(a, b), weights);
  }

  Ints low_, high_;
};

}  // namespace lathe::detail::inline LATHE_ISA::simd
