// How an operator uses its back end: name the kernel, reserve scratch, run tasks.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "lathe/core/float_mode.hpp"
#include "lathe/cpu/backend.hpp"
#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// An array's place in scratch memory.
template <class Element>
struct Slot {
  std::int64_t offset = 0;
};

/// Lays arrays out one after another, each on its own cache line.
class ScratchPlan {
 public:
  template <class Element>
  Slot<Element> add(std::int64_t count) {
    const Slot<Element> slot{bytes_};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): some arrays hold pointers
    bytes_ += round_up(count * std::int64_t{sizeof(Element)}, HostBuffer::alignment);
    return slot;
  }

  std::int64_t bytes() const { return bytes_; }

 private:
  std::int64_t bytes_ = 0;
};

/// Memory laid out by a `ScratchPlan`. It holds whatever an earlier call left.
class Scratch {
 public:
  explicit Scratch(std::byte* memory) : memory_(memory) {}

  template <class Element>
  Element* operator[](Slot<Element> slot) const {
    return reinterpret_cast<Element*>(memory_ + slot.offset);
  }

 private:
  std::byte* memory_;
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

/// One call of one operator.
class Launch {
 public:
  /// `work` counts multiply-adds, or other operations that a 32-bit lane does as fast. Handing a task to another core
  /// costs about a microsecond, so a call of less than a few stays on the calling thread.
  Launch(Cpu& cpu, std::string_view kernel, double work)
      : cpu_(&cpu), workers_(work < 32768.0 * simd::lanes<float> ? 1 : cpu.threads()) {
    cpu.last_kernel_ = kernel;
  }

  const Cpu& backend() const { return *cpu_; }
  int workers() const { return workers_; }

  /// How many tasks to aim for: enough for quick cores to relieve slow ones.
  std::int64_t tasks_wanted() const { return workers_ == 1 ? 1 : 4 * workers_; }

  /// Whether this many equal tasks keep all workers busy to the end, or nearly.
  bool balances(std::int64_t tasks) const { return tasks % workers_ == 0 || tasks >= 4 * tasks_wanted(); }

  /// Call it at most once, and before writing any output: it fails if the memory cannot be had.
  Scratch reserve(const ScratchPlan& per_worker, const ScratchPlan& shared = {}) {
    stride_ = per_worker.bytes();
    std::byte* const memory = cpu_->reserve(shared.bytes() + workers_ * stride_);
    private_ = memory + shared.bytes();
    return Scratch(memory);
  }

  /// Calls `body(task, the worker's scratch)` for each task in [0, tasks), in any order, and waits for all.
  template <class Body>
  [[gnu::always_inline]] void run(std::int64_t tasks, const Body& body) const {
    const auto with_scratch = [&](std::int64_t task, int worker) { body(task, Scratch(private_ + worker * stride_)); };
    dispatch(tasks, TaskRef(&with_scratch));
  }

 private:
  [[gnu::noinline]] void dispatch(std::int64_t tasks, const TaskRef& task) const {
    if (workers_ == 1 || tasks <= 1) {
      for (std::int64_t i = 0; i < tasks; ++i) task(i, 0);
      return;
    }
    const auto as_caller = [task, mode = FloatMode::current()](std::int64_t index, int worker) {
      const FloatScope scope(mode);
      task(index, worker);
    };
    if (cpu_->pool_) return cpu_->pool_->run(tasks, TaskRef(&as_caller));
    lend(tasks, TaskRef(&as_caller));
  }

  /// A worker index out of range would reach past the scratch memory, and is easy to get from a pool's thread number.
  LATHE_COMPACT void lend(std::int64_t tasks, const TaskRef& task) const {
    std::atomic<int> stray = 0;
    const auto guarded = [&](std::int64_t index, int worker) {
      if (worker >= 0 && worker < workers_) return task(index, worker);
      stray.store(worker, std::memory_order_relaxed);
    };
    cpu_->options_.parallel_for(tasks, TaskRef(&guarded));
    Check check("Cpu");
    check.within("the worker that parallel_for passes", stray.load(std::memory_order_relaxed), 0, workers_ - 1);
    check.enforce();
  }

  Cpu* cpu_;
  int workers_;
  std::byte* private_ = nullptr;
  std::int64_t stride_ = 0;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
