#pragma once

#include <cstdint>

#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Asks for memory that a kernel will soon need, a little at each step of its loop. It is for kernels that read in
/// bursts or out of order, which a CPU's own prefetcher cannot follow. An address outside the data does no harm.
class Lookahead {
 public:
  Lookahead() = default;

  /// From `offset` elements past `data` on.
  template <class Element>
  Lookahead(const Element* data, std::int64_t offset, std::int64_t step_bytes)
      : address_(reinterpret_cast<std::uintptr_t>(data) + static_cast<std::uintptr_t>(offset) * sizeof(Element)),
        step_(static_cast<std::uintptr_t>(step_bytes)) {}

  bool wanted() const { return step_ > 0; }

  /// Into the first cache or the second.
  template <int level, int bytes = 1>
  LATHE_INLINE void advance() {
    simd::unroll<(bytes + 63) / 64>([&](int line) {
      const std::uintptr_t address = address_ + 64 * static_cast<std::uintptr_t>(line);
      __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 4 - level);  // NOLINT(performance-no-int-to-ptr)
      asm volatile("");  // Or else gcc drops the call of a function that only prefetches.
    });
    address_ += step_;
  }

 private:
  std::uintptr_t address_ = 0, step_ = 0;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
