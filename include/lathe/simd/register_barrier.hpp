// Empty statements that hide where an address came from. Each mends one compiler's code for one architecture.
#pragma once

#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// The same address, as the start of up to three rows that x86 reaches by scaling their stride. Without this, clang
/// unrolls a product's loop, and works out the rows' addresses anew in each step.
template <class Element>
LATHE_INLINE Element* register_barrier_x86(Element* address) {
#if defined(__clang__) && defined(__x86_64__)
  asm("" : "+r"(address));
#endif
  return address;
}

/// The same address, in a register of its own. Without that, gcc works out each vector's address apart on AArch64, and
/// does not pair neighbouring loads or stores.
template <class Element>
LATHE_INLINE Element* register_barrier_arm(Element* address) {
#ifdef __aarch64__
  asm("" : "+r"(address));
#endif
  return address;
}

/// Makes gcc load two addresses here, and so by one instruction, where it would move the second load down to its use.
template <class Element>
LATHE_INLINE Array<Element*, 2> load_two_addresses(Element* const* addresses) {
  Element* first = addresses[0];
  Element* second = addresses[1];
#ifdef __aarch64__
  asm volatile("" : "+r"(first), "+r"(second));
#endif
  return {first, second};
}

}  // namespace lathe::detail::inline LATHE_ISA::simd
