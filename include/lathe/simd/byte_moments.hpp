// The sum of some bytes and that of their squares, by a dot product where there is one.
#pragma once

#include <cstdint>
#include <type_traits>

#include "lathe/simd/dot.hpp"
#include "lathe/simd/widen.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// Which lane takes which byte is left open, and a lane may wrap: only the sum of all lanes counts.
template <Byte Element>
class ByteMoments {
 public:
  /// Not by member initialisers: gcc would run those as a loop over an array of these, and then keep it in memory.
  LATHE_INLINE static ByteMoments zero() {
    ByteMoments moments;
    moments.sums_ = moments.squares_ = Ints(0);
    return moments;
  }

  LATHE_INLINE Ints sums() const { return sums_; }

#if defined(LATHE_SIMD_X86) && defined(LATHE_VNNI)
  // One factor is unsigned and the other signed, so it sums v (v - 128), or for signed bytes v (v + 128).
  LATHE_INLINE void add(Vec<Element> v) {
    const auto dot = [](Ints sums, Bytes bytes, Bytes other) LATHE_INLINE_BODY -> Ints {
      return std::is_signed_v<Element> ? LATHE_VNNI(dpbusd)(sums, other, bytes)
                                       : LATHE_VNNI(dpbusd)(sums, bytes, other);
    };
    const Bytes bytes = simd::cast<std::uint8_t>(v);
    sums_ = dot(sums_, bytes, Bytes(1));
    squares_ = dot(squares_, bytes, bytes ^ Bytes(128));
  }

  LATHE_INLINE Ints squares() const {
    return std::is_signed_v<Element> ? squares_ - (sums_ << 7) : squares_ + (sums_ << 7);
  }
#else
  LATHE_INLINE void add(Vec<Element> v) {
#if defined(LATHE_SIMD_NEON) && defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
    if constexpr (std::is_signed_v<Element>) {
      sums_ = vdotq_s32(sums_, v, vdupq_n_s8(1));
      squares_ = vdotq_s32(squares_, v, v);
    } else {
      sums_ = vreinterpretq_s32_u32(vdotq_u32(vreinterpretq_u32_s32(sums_), v, vdupq_n_u8(1)));
      squares_ = vreinterpretq_s32_u32(vdotq_u32(vreinterpretq_u32_s32(squares_), v, v));
    }
#else
    using Pair = std::conditional_t<std::is_signed_v<Element>, std::int16_t, std::uint16_t>;
    const Vec<Pair> pairs = simd::cast<Pair>(v);
    const Vec<Pair> even = std::is_signed_v<Element> ? (pairs << 8) >> 8 : pairs & Pair{0xff};
    sums_ += simd::sum_bytes(v);
    squares_ = simd::add_squares(simd::add_squares(squares_, simd::cast<std::int16_t>(even)),
                                 simd::cast<std::int16_t>(pairs >> 8));
#endif
  }

  LATHE_INLINE Ints squares() const { return squares_; }
#endif

 private:
  Ints sums_, squares_;
};

}  // namespace lathe::detail::inline LATHE_ISA::simd
