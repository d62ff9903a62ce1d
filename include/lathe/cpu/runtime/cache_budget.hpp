// The caches that kernels count on. Every block size is a share of one of them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "lathe/simd/isa.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

struct Cache {
  std::int64_t bytes;

  /// How many elements fill `parts / whole` of it.
  template <class Element = std::byte>
  constexpr std::int64_t share(std::int64_t parts, std::int64_t whole = 1) const {
    return bytes * parts / whole / std::int64_t{sizeof(Element)};
  }
};

/// About the least that a core has today. These are constants because some shares size arrays on the stack, and others
/// cut a float sum, whose result must not depend on the core that it runs on.
struct CacheBudget {
  static constexpr Cache first{32 << 10};
  static constexpr Cache second{256 << 10};
  static constexpr Cache last{4 << 20};
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
