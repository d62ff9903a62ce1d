// What maps of 8-bit values share. They serve both types: a signed byte is an unsigned one with its top bit flipped.
#pragma once

#include <cstdint>

#include "lathe/core/types.hpp"
#include "lathe/simd/min_max.hpp"
#include "lathe/simd/prefetch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Between an 8-bit type's stored values and unsigned ones in the same order, with a clamp on the way out.
class ByteCoding {
 public:
  ByteCoding(Bounds<std::int32_t> range, Bounds<std::int32_t> clamp)
      : offset_(-range.lower), clamp_{clamp.lower + offset_, clamp.upper + offset_} {}

  /// 0 or 128: the difference, and also the bit to flip.
  std::int32_t offset() const { return offset_; }

  LATHE_INLINE simd::Bytes load(const std::uint8_t* x) const {
    simd::expect_loads(x);
    return simd::load_bits<std::uint8_t>(x) ^ all(offset_);
  }

  LATHE_INLINE void store(std::uint8_t* y, simd::Bytes v) const {
    simd::expect_stores(y);
    simd::store_bits(y, simd::min(simd::max(v, all(clamp_.lower)), all(clamp_.upper)) ^ all(offset_));
  }

 private:
  LATHE_INLINE static simd::Bytes all(std::int32_t value) {
    return simd::Bytes::broadcast(static_cast<std::uint8_t>(value));
  }

  std::int32_t offset_;
  Bounds<std::int32_t> clamp_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
