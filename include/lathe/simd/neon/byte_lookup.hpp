#pragma once

#include <arm_neon.h>

#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// `tbx` covers four registers, and leaves a lane alone whose index is beyond them.
class ByteLookup {
 public:
  static constexpr bool quick = false;

  LATHE_INLINE explicit ByteLookup(const std::array<std::uint8_t, 256>& table) {
    std::memcpy(&parts_, table.data(), table.size());
  }

  LATHE_INLINE Bytes operator()(Bytes indices) const {
    Bytes result(0);
    simd::unroll<256 / part_bytes>([&](int part) {
#ifdef __aarch64__
      result = vqtbx4q_u8(result, parts_[part], indices);
#else
      result = vcombine_u8(vtbx4_u8(vget_low_u8(result), parts_[part], vget_low_u8(indices)),
                           vtbx4_u8(vget_high_u8(result), parts_[part], vget_high_u8(indices)));
#endif
      indices -= Bytes(part_bytes);
    });
    return result;
  }

 private:
#ifdef __aarch64__
  using Part = uint8x16x4_t;
#else
  using Part = uint8x8x4_t;
#endif
  static constexpr std::uint8_t part_bytes = sizeof(Part);

  Array<Part, 256 / part_bytes> parts_;
};

}  // namespace lathe::detail::inline LATHE_ISA::simd
