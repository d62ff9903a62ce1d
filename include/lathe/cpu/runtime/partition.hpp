// How a plan cuts its work into tasks.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/core/shape.hpp"
#include "lathe/simd/isa.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// The threads that share a call, as a plan sees them.
struct Workers {
  int count = 1;

  /// How many tasks to aim for: enough for quick cores to relieve slow ones.
  std::int64_t tasks_wanted() const { return count == 1 ? 1 : 4 * count; }

  /// How many to make even if they are small. A slow worker needs four to be of use beside one other. Among more, one
  /// would take over its share while the rest waited.
  std::int64_t tasks_needed() const { return count == 2 ? 4 : tasks_wanted(); }

  /// Whether this many equal tasks keep all of them busy to the end, or nearly.
  bool balance(std::int64_t tasks) const { return tasks % count == 0 || tasks >= 4 * tasks_wanted(); }
};

/// `total` items cut into consecutive parts whose sizes are multiples of a step, but for the last, and differ by at
/// most one step.
class Partition {
 public:
  Partition() = default;

  /// At most `parts` parts, and at least one.
  [[gnu::noinline]] Partition(std::int64_t total, std::int64_t parts, std::int64_t step = 1)
      : total_(total),
        step_(step),
        parts_(std::max<std::int64_t>(std::min(parts, ceil_div(total, step)), 1)),
        steps_(ceil_div(total, step) / parts_),
        longer_(ceil_div(total, step) % parts_) {}

  /// The fewest parts of at most `limit` items, or of one step if that is more.
  [[gnu::noinline]] static Partition at_most(std::int64_t total, std::int64_t limit, std::int64_t step = 1) {
    return {total, ceil_div(total, std::max(limit / step, std::int64_t{1}) * step), step};
  }

  std::int64_t parts() const { return parts_; }

  /// No part is larger. A multiple of the step.
  std::int64_t largest() const { return (steps_ + (longer_ > 0 ? 1 : 0)) * step_; }

  Range operator[](std::int64_t part) const { return {begin(part), std::min(begin(part + 1), total_)}; }

 private:
  std::int64_t begin(std::int64_t part) const { return (part * steps_ + std::min(part, longer_)) * step_; }

  std::int64_t total_ = 0, step_ = 1, parts_ = 1, steps_ = 0, longer_ = 0;
};

/// Cuts an axis into parts of at most `limit`, and finer if the `others` items around it are too few for the workers.
[[gnu::noinline]] inline Partition split_axis(Workers workers, std::int64_t others, std::int64_t size,
                                              std::int64_t limit, std::int64_t step = 1) {
  const std::int64_t fewest = Partition::at_most(size, limit, step).parts();
  return {size, std::max(fewest, ceil_div(workers.tasks_wanted(), others)), step};
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
