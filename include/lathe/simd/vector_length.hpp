#pragma once

#include <cstdint>

#include "lathe/core/error.hpp"
#include "lathe/core/message.hpp"
#include "lathe/simd/isa.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// Code that was compiled for one length of SVE's vectors runs with another, and gives wrong results.
inline void require_built_vector_length() {
#ifdef LATHE_FIXED_SVE_BITS
  std::int64_t bits = 0;
  asm volatile("rdvl %0, #8" : "=r"(bits));  // The compiler would answer an intrinsic by itself.
  if (bits == LATHE_FIXED_SVE_BITS) return;
  fail(join({"Cpu: this program was built for SVE vectors of ", LATHE_FIXED_SVE_BITS, " bits, and this CPU has ", bits,
             "; build it without -msve-vector-bits"}));
#endif
}

}  // namespace lathe::detail::inline LATHE_ISA::simd
