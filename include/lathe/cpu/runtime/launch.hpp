// How an operator uses its back end: name the kernel, reserve scratch, run tasks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "lathe/cpu/backend.hpp"
#include "lathe/cpu/runtime/partition.hpp"
#include "lathe/cpu/runtime/scratch.hpp"
#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// One call of one operator.
class Launch {
 public:
  /// `work` counts multiply-adds, or other operations that a 32-bit lane does as fast. A call of less than a few
  /// microseconds is not worth waking a thread for. Threads that are awake take part in far shorter ones: in a network
  /// their caches hold their own rows of the input.
  Launch(Cpu& cpu, std::string_view kernel, double work)
      : cpu_(&cpu),
        brief_(work < 32768.0 * simd::lanes<float>),
        workers_((cpu.pool_ ? work < 4096.0 * simd::lanes<float> : brief_) ? 1 : cpu.threads()) {
    cpu.last_kernel_ = kernel;
  }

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
    if (workers_ == 1 || tasks <= 1 || (brief_ && cpu_->pool_->sleeps())) {
      for (std::int64_t i = 0; i < tasks; ++i) task(i, 0);
      return;
    }
    cpu_->share_out(tasks, task);
  }

  Cpu* cpu_;
  bool brief_;
  int workers_;
  std::byte* private_ = nullptr;
  std::int64_t stride_ = 0;
};

/// Scratch memory that later launches leave alone. They must not need more than the back end has had, or it moves.
class KeptScratch {
 public:
  KeptScratch(Cpu& cpu, const ScratchPlan& plan) : cpu_(&cpu), memory_(cpu.reserve(plan.bytes())) {
    cpu.kept_bytes_ = plan.bytes();
  }
  KeptScratch(const KeptScratch&) = delete;
  KeptScratch& operator=(const KeptScratch&) = delete;
  ~KeptScratch() { cpu_->kept_bytes_ = 0; }

  Scratch memory() const { return memory_; }

 private:
  Cpu* cpu_;
  Scratch memory_;
};

/// Calls `launches` twice, first without the work. So a late one cannot be the first to find the scratch too small.
void rehearse_and_run(Cpu& cpu, const auto& launches) {
  for (const bool rehearsing : {true, false}) {
    const Rehearsal rehearsal(Access::attachment(cpu), rehearsing);
    launches();
  }
}

/// Shares [0, count) among the workers as a few calls of `body(Range, Scratch)`, for items too small to be tasks.
template <class Body>
void run_ranges(const Launch& launch, std::int64_t count, const Body& body) {
  const Partition ranges(count, launch.workers().tasks_wanted());
  launch.run(ranges.parts(), [&](std::int64_t task, Scratch scratch) { body(ranges[task], scratch); });
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
