#pragma once

#include <cstdint>

#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// How many bytes before a load or a store its cache line is best asked for: enough for it to come from memory.
inline constexpr std::int64_t stream_lead = 2048;

/// An address outside the data does no harm.
template <int bytes, bool for_store>
LATHE_INLINE void expect_access([[maybe_unused]] const void* address, [[maybe_unused]] std::int64_t ahead) {
#ifdef __SSE2__
  simd::unroll<(bytes + 63) / 64>([&](int line) {
    const std::uintptr_t later =
        reinterpret_cast<std::uintptr_t>(address) + static_cast<std::uintptr_t>(ahead + 64 * line);
    __builtin_prefetch(reinterpret_cast<const void*>(later), for_store);  // NOLINT(performance-no-int-to-ptr)
    asm volatile("");  // Or else gcc drops the call of a function that only prefetches.
  });
#endif
}

/// Goes with each `bytes` bytes of a stream of stores, and asks for the cache lines a little way ahead. An x86 core
/// does that for loads alone, so its stores wait for one line after another. Arm's cores fetch no line that a stream
/// overwrites whole, and are best left to it.
template <int bytes = vector_bytes>
LATHE_INLINE void expect_stores(const void* address, std::int64_t ahead = stream_lead) {
  simd::expect_access<bytes, true>(address, ahead);
}

/// The same for loads. An x86 core's own prefetcher starts anew at each page, and the more arithmetic a loop has, the
/// less of that wait it hides.
template <int bytes = vector_bytes>
LATHE_INLINE void expect_loads(const void* address, std::int64_t ahead = stream_lead) {
  simd::expect_access<bytes, false>(address, ahead);
}

}  // namespace lathe::detail::inline LATHE_ISA::simd
