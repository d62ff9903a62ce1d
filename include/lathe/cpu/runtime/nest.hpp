// Strided views as plain nested loops, so that one kernel serves both layouts, any axes and any crop.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/cpu/runtime/workers.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// One axis of several operands, with the output last.
template <std::size_t operands>
struct Loop {
  std::int64_t size = 1;
  std::array<std::int64_t, operands> strides{};
};

/// Up to four loops. Those of size 1 are left out, and neighbours that continue one another become one.
template <std::size_t operands>
class StridedLoops {
 public:
  using Offsets = std::array<std::int64_t, operands>;

  /// Adds a loop inside the others.
  [[gnu::noinline]] void push(const Loop<operands>& loop) {
    if (loop.size == 1) return;
    bool continues = depth_ > 0;
    for (std::size_t i = 0; i < operands; ++i) {
      continues = continues && innermost().strides[i] == loop.size * loop.strides[i];
    }
    const std::int64_t size = continues ? pop().size * loop.size : loop.size;
    loops_[depth_++] = {size, loop.strides};
  }

  /// Of size 1 if none is left.
  Loop<operands> innermost() const { return depth_ == 0 ? Loop<operands>{} : loops_[depth_ - 1]; }
  Loop<operands> pop() { return depth_ == 0 ? Loop<operands>{} : loops_[--depth_]; }
  Loop<operands> pop_if(bool condition) { return condition ? pop() : Loop<operands>{}; }

  /// The number of iterations.
  std::int64_t count() const {
    std::int64_t product = 1;
    for (std::size_t level = 0; level < depth_; ++level) {
      keep_rolled();
      product *= loops_[level].size;
    }
    return product;
  }

  /// Where each operand is in one iteration.
  [[gnu::noinline]] Offsets operator[](std::int64_t iteration) const {
    Offsets offsets{};
    for (std::size_t level = depth_; level-- > 0;) {
      keep_rolled();
      const Loop<operands>& loop = loops_[level];
      const std::int64_t step = level == 0 ? iteration : iteration % loop.size;
      if (level > 0) iteration /= loop.size;
      for (std::size_t i = 0; i < operands; ++i) offsets[i] += step * loop.strides[i];
    }
    return offsets;
  }

 private:
  std::array<Loop<operands>, 4> loops_{};
  std::size_t depth_ = 0;
};

/// Shares [0, count) among the workers as a few calls of `body(Range, Scratch)`, for items too small to be tasks.
template <class Body>
void run_ranges(const Launch& launch, std::int64_t count, const Body& body) {
  const Partition ranges(count, launch.tasks_wanted());
  launch.run(ranges.parts(), [&](std::int64_t task, Scratch scratch) { body(ranges[task], scratch); });
}

/// Cuts an axis into parts of at most `limit`, and finer if the `others` items around it are too few for the workers.
[[gnu::noinline]] inline Partition split_axis(Workers workers, std::int64_t others, std::int64_t size,
                                              std::int64_t limit, std::int64_t step = 1) {
  const std::int64_t fewest = Partition::at_most(size, limit, step).parts();
  return {size, std::max(fewest, ceil_div(workers.tasks_wanted(), others)), step};
}

inline Partition split_axis(const Launch& launch, std::int64_t others, std::int64_t size, std::int64_t limit,
                            std::int64_t step = 1) {
  return split_axis(Workers{launch.workers()}, others, size, limit, step);
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
