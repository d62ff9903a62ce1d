#pragma once

#include <cstdint>

#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// How many bytes before a store its cache line is best asked for.
inline constexpr std::int64_t store_lead = 512;

/// Goes with each `bytes` bytes of a stream of stores, and asks for the cache lines a little way ahead. An x86 core
/// does that for loads alone, so its stores wait for one line after another. Arm's cores fetch no line that a stream
/// overwrites whole, and are best left to it. An address outside the data does no harm.
template <int bytes = vector_bytes>
LATHE_INLINE void expect_stores([[maybe_unused]] const void* address,
                                [[maybe_unused]] std::int64_t ahead = store_lead) {
#ifdef __SSE2__
  simd::unroll<(bytes + 63) / 64>([&](int line) {
    const std::uintptr_t later =
        reinterpret_cast<std::uintptr_t>(address) + static_cast<std::uintptr_t>(ahead + 64 * line);
    __builtin_prefetch(reinterpret_cast<const void*>(later), 1);  // NOLINT(performance-no-int-to-ptr)
    asm volatile("");  // Or else gcc drops the call of a function that only prefetches.
  });
#endif
}

}  // namespace lathe::detail::inline LATHE_ISA::simd
