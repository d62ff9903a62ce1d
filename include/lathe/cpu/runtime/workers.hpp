#pragma once

#include <cstdint>

#include "lathe/simd/isa.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// The threads that share a call, as a plan sees them.
struct Workers {
  int count = 1;

  /// How many tasks to aim for: enough for quick cores to relieve slow ones.
  std::int64_t tasks_wanted() const { return count == 1 ? 1 : 4 * count; }

  /// Whether this many equal tasks keep all of them busy to the end, or nearly.
  bool balance(std::int64_t tasks) const { return tasks % count == 0 || tasks >= 4 * tasks_wanted(); }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
