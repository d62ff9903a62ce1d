// How an operator uses its back end: name the kernel, reserve scratch, run tasks.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "lathe/core/float_mode.hpp"
#include "lathe/cpu/backend.hpp"
#include "lathe/cpu/runtime/partition.hpp"
#include "lathe/cpu/runtime/scratch.hpp"
#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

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
  Workers workers() const { return {workers_}; }

  /// If so, `run` does nothing, and the caller must not use what its tasks would have made.
  bool rehearsing() const { return cpu_->attachment_.rehearsing; }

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
    if (rehearsing()) return;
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

/// Shares [0, count) among the workers as a few calls of `body(Range, Scratch)`, for items too small to be tasks.
template <class Body>
void run_ranges(const Launch& launch, std::int64_t count, const Body& body) {
  const Partition ranges(count, launch.workers().tasks_wanted());
  launch.run(ranges.parts(), [&](std::int64_t task, Scratch scratch) { body(ranges[task], scratch); });
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
