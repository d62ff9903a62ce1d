#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "lathe/core/attachment.hpp"
#include "lathe/core/check.hpp"
#include "lathe/core/float_mode.hpp"
#include "lathe/core/host.hpp"
#include "lathe/core/tensor.hpp"
#include "lathe/cpu/runtime/fast_cores.hpp"
#include "lathe/cpu/runtime/thread_pool.hpp"
#include "lathe/ops/transfer.hpp"
#include "lathe/simd/matrix_unit.hpp"
#include "lathe/simd/vector_length.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {
class Launch;
class KeptScratch;
}  // namespace lathe::detail::inline LATHE_ISA::cpu

namespace lathe::inline LATHE_ISA {

/// `task(index, worker)` does one piece of an operator's work. It does not throw.
using CpuTask = detail::cpu::TaskRef;

struct CpuOptions {
  /// The calling thread counts as one. Results never depend on the number. `fast_cores()` is a good one.
  int threads = 1;

  /// The caller's own pool, in place of one that `Cpu` starts. It must call `task(index, worker)` once for each index
  /// in [0, count) and return when all are done. `worker` is in [0, threads), and no two running calls share one.
  std::function<void(std::int64_t count, const CpuTask& task)> parallel_for{};

  /// Working memory, in place of what `Cpu` would allocate. It must outlive the back end. A call that needs more is
  /// refused; `Cpu::scratch_bytes` tells how much to lend.
  std::span<std::byte> scratch{};

  /// Lets 8-bit and BF16 products use Intel's AMX, if the build's flags have it and Linux agrees. 8-bit results stay
  /// the same. It is not the default because it changes the whole process: a later `sigaltstack` needs 8 KB more.
  bool amx = false;
};

/// The CPU back end: threads and working memory, for one calling thread at a time. Calls return when they are done.
/// In the child of a `fork` it goes on with the calling thread alone.
class Cpu {
 public:
  using Memory = Host;

  /// What this translation unit's flags selected, such as "avx2_fma_f16c".
  static constexpr std::string_view instruction_set = detail::simd::instruction_set;

  Cpu() { detail::simd::require_built_vector_length(); }

  LATHE_COMPACT explicit Cpu(CpuOptions options) : options_(std::move(options)) {
    detail::simd::require_built_vector_length();
    detail::Check check("Cpu");
    check.within("threads", options_.threads, 1, 1024);
    check.enforce();
    options_.amx = options_.amx && detail::simd::MatrixUnit::request();
    if (options_.threads > 1 && !options_.parallel_for) {
      pool_ = std::make_unique<detail::cpu::ThreadPool>(options_.threads);
      pool_->start();
    }
  }

  /// A back end that was moved from works as a new one with the calling thread alone.
  Cpu(Cpu&& other) noexcept { *this = std::move(other); }
  Cpu& operator=(Cpu&& other) noexcept {
    options_ = std::exchange(other.options_, {});
    pool_ = std::exchange(other.pool_, {});
    scratch_ = std::exchange(other.scratch_, {});
    scratch_bytes_ = std::exchange(other.scratch_bytes_, 0);
    last_kernel_ = other.last_kernel_;
    attachment_ = std::move(other.attachment_);
    return *this;
  }
  Cpu(const Cpu&) = delete;
  Cpu& operator=(const Cpu&) = delete;
  LATHE_COMPACT ~Cpu() = default;

  int threads() const { return options_.threads; }

  /// Whether `CpuOptions::amx` was asked for and can be had.
  bool amx() const { return options_.amx; }

  /// The most working memory that a call has used so far. That much, at any alignment, is enough to lend to a back end
  /// with as many threads for the same calls.
  std::size_t scratch_bytes() const { return static_cast<std::size_t>(scratch_bytes_); }

  /// The kernel that the last call chose, for people to read. Names may change between releases.
  std::string_view last_kernel() const { return last_kernel_; }

  /// Nothing is ever pending. This lets one piece of code serve every back end.
  void finish() const {}

 private:
  friend class detail::cpu::KeptScratch;
  friend class detail::cpu::Launch;
  friend struct detail::Access;

  static constexpr std::size_t alignment = detail::HostBuffer::alignment;

  detail::Attachment& attachment() { return attachment_; }

  Cpu single_threaded() const { return Cpu({.amx = options_.amx}); }
  void reserve_like(const Cpu& other) { reserve(std::max(other.scratch_bytes_ - std::int64_t{alignment}, {})); }

  /// Calls `body(task, worker)` for each task in [0, tasks), in any order, and waits for all.
  void share_out(std::string_view kernel, std::int64_t tasks, const auto& body) {
    last_kernel_ = kernel;
    if (threads() > 1) return share_out(tasks, CpuTask(&body));
    for (std::int64_t task = 0; task < tasks; ++task) body(task, 0);
  }

  void share_out(std::int64_t tasks, const CpuTask& task) {
    const auto as_caller = [task, mode = detail::FloatMode::current()](std::int64_t index, int worker) {
      const detail::FloatScope scope(mode);
      task(index, worker);
    };
    if (pool_) return pool_->run(tasks, CpuTask(&as_caller));
    lend(tasks, CpuTask(&as_caller));
  }

  /// A worker index out of range would reach past the scratch memory, and is easy to get from a pool's thread number.
  LATHE_COMPACT void lend(std::int64_t tasks, const CpuTask& task) const {
    std::atomic<int> stray = 0;
    const auto guarded = [&](std::int64_t index, int worker) {
      if (worker >= 0 && worker < threads()) return task(index, worker);
      stray.store(worker, std::memory_order_relaxed);
    };
    options_.parallel_for(tasks, CpuTask(&guarded));
    detail::Check check("Cpu");
    check.within("the worker that parallel_for passes", stray.load(std::memory_order_relaxed), 0, threads() - 1);
    check.enforce();
  }

  /// At least `bytes` bytes that start on a cache line, after those that are kept.
  LATHE_COMPACT std::byte* reserve(std::int64_t bytes) {
    if (bytes == 0) return nullptr;
    const std::int64_t needed = kept_bytes_ + bytes + std::int64_t{alignment};
    const std::span<std::byte> lent = options_.scratch;
    if (lent.data() == nullptr) {
      if (needed > scratch_bytes_) scratch_ = detail::HostBuffer(needed);
    } else if (needed > std::ssize(lent)) {
      detail::fail(detail::join({"Cpu: the call needs ", needed, " bytes of scratch, got ", lent.size()}));
    }
    scratch_bytes_ = std::max(scratch_bytes_, needed);
    if (lent.data() == nullptr) return scratch_.data<std::byte>() + kept_bytes_;
    return lent.data() + (alignment - reinterpret_cast<std::uintptr_t>(lent.data()) % alignment) + kept_bytes_;
  }

  CpuOptions options_;
  std::unique_ptr<detail::cpu::ThreadPool> pool_;
  detail::HostBuffer scratch_;
  std::int64_t scratch_bytes_ = 0, kept_bytes_ = 0;
  std::string_view last_kernel_;
  detail::Attachment attachment_;
};

}  // namespace lathe::inline LATHE_ISA
