#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <system_error>
#include <thread>

#include "lathe/core/error.hpp"
#include "lathe/core/message.hpp"
#include "lathe/cpu/runtime/os.hpp"
#include "lathe/cpu/runtime/pace.hpp"
#include "lathe/simd/isa.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// A reference to a callable `(task, worker)`, which outlives it.
class TaskRef {
 public:
  template <class Body>
  explicit TaskRef(const Body* body)
      : body_(body),
        call_([](const void* p, std::int64_t task, int worker) { (*static_cast<const Body*>(p))(task, worker); }) {}

  void operator()(std::int64_t task, int worker) const { call_(body_, task, worker); }

 private:
  const void* body_;
  void (*call_)(const void*, std::int64_t, int);
};

/// The calling thread, which is worker 0, and `threads - 1` others.
///
/// Each worker starts on its own share of the tasks, so that from one layer to the next it meets the data that its
/// cache holds, and then takes from the others' shares, so that a late one delays nobody. So a call
/// needs no worker but its caller: those without a core of their own stay out, and the child of a `fork` has none.
class ThreadPool {
 public:
  explicit ThreadPool(int threads)
      : shares_(new Share[static_cast<std::size_t>(threads)], static_cast<std::size_t>(threads)) {}

  ThreadPool(const ThreadPool&) = delete;
  ThreadPool(ThreadPool&&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ThreadPool& operator=(ThreadPool&&) = delete;

  LATHE_COMPACT ~ThreadPool() {
    stopping_ = true;
    wake();
    stopped_.notify_all();
    for (Share& share : shares_) {
      if (share.thread.joinable()) share.thread.join();
    }
    delete[] shares_.data();
  }

  /// Not part of the constructor, so that the destructor joins the first threads if a later one fails to start.
  LATHE_COMPACT void start() {
    quota_ = os::cores_in_quota();
    [[maybe_unused]] const os::SignalsBlocked inherited;
    for (std::size_t worker = 1; worker < shares_.size(); ++worker) {
#ifdef __cpp_exceptions
      try {
        spawn(worker);
      } catch (const std::system_error& error) {
        fail(join({"Cpu: cannot start thread ", worker + 1, " of ", shares_.size(), ": ", error.what()}));
      }
#else
      spawn(worker);
#endif
    }
  }

  bool sleeps() const { return sleepers_.load(std::memory_order_relaxed) > 0; }

  /// Returns when all tasks are done. They must not throw.
  LATHE_COMPACT void run(std::int64_t tasks, const TaskRef& task) {
    task_ = &task;
    callers_core_.store(os::current_core(), std::memory_order_relaxed);
    unfinished_.store(tasks, std::memory_order_relaxed);
    const std::int64_t workers = std::ssize(shares_);
    std::int64_t end = 0;
    for (std::int64_t i = 0; Share & share : shares_) {
      const std::int64_t size = tasks / workers + (i++ < tasks % workers ? 1 : 0);
      share.end = end += size;
      share.unclaimed = size;
    }
    // A faster worker without a share would not come.
    if (tasks < workers) shares_[0].faster.store(0, std::memory_order_relaxed);
    if (sleepers_ > 0) wake();
    work(0);
    while (!spin_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
      shares_[0].faster.store(0, std::memory_order_relaxed);  // Those that it left tasks to may be gone.
      work(0);
      std::this_thread::yield();
    }
    compare_paces();
  }

 private:
  /// Two cache lines, because cores fetch them in pairs.
  struct alignas(128) Share {
    std::atomic<std::int64_t> unclaimed = 0;
    std::int64_t end = 0;
    std::thread thread;   // None for worker 0.
    float task_time = 0;  // In this call, if it has had any.
    std::atomic<Pace> pace{};
    std::atomic<int> faster = 0;  // How many of the last call's workers outrun it.
  };

  /// Waking a thread takes tens of microseconds, so it pays to spin across the gap between two layers.
  template <class Condition>
  static bool spin_until(const Condition& condition) {
    if (condition()) return true;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
    do {
      for (int i = 0; i < 32; ++i) {
        if (condition()) return true;
        simd::pause();
      }
    } while (std::chrono::steady_clock::now() < deadline);
    return false;
  }

  void spawn(std::size_t worker) {
    shares_[worker].thread = std::thread([this, worker] { serve(worker); });
  }

  [[gnu::noinline]] void wake() {
    if (os::process() != process_) forget_threads();
    const std::scoped_lock lock(mutex_);
    wakeup_.notify_all();
  }

  /// After a `fork`. Whatever they held or waited on can be neither used nor destroyed, so it is overwritten.
  LATHE_COMPACT void forget_threads() {
    for (Share& share : shares_) std::construct_at(&share.thread);
    std::construct_at(&mutex_);
    std::construct_at(&wakeup_);
    std::construct_at(&stopped_);
    sleepers_ = 0;
  }

  LATHE_COMPACT void compare_paces() {
    float quickest = 0;
    int active = 0;
    for (const Share& share : shares_) {
      keep_rolled();
      if (share.task_time > 0 && (active++ == 0 || share.task_time < quickest)) quickest = share.task_time;
    }
    for (Share& share : shares_) {
      Pace pace = share.pace.load(std::memory_order_relaxed);
      active > 1 && share.task_time > 0 ? pace.observe(share.task_time / quickest) : pace.rest();
      share.pace.store(pace, std::memory_order_relaxed);
      int faster = 0;
      for (const Share& other : shares_.first(Pace().outruns(pace) ? shares_.size() : 0)) {
        keep_rolled();
        if (other.task_time > 0 && other.pace.load(std::memory_order_relaxed).outruns(pace)) ++faster;
      }
      share.faster.store(faster, std::memory_order_relaxed);
    }
    for (Share& share : shares_) {
      keep_rolled();
      share.task_time = 0;
    }
  }

  bool may_claim(const Share& own, bool first) const {
    const int faster = own.faster.load(std::memory_order_relaxed);
    if (faster == 0) return true;
    std::int64_t unclaimed = 0;
    for (const Share& share : shares_) {
      keep_rolled();
      unclaimed += share.unclaimed.load(std::memory_order_relaxed);
    }
    return own.pace.load(std::memory_order_relaxed).may_claim(unclaimed, faster, first);
  }

  // `task_`, `end` and `task_time` are used only while holding a claim, and `run` cannot return while one is
  // unreported.
  LATHE_COMPACT void work(std::size_t worker) {
    Share& own = shares_[worker];
    const auto start = std::chrono::steady_clock::now();
    std::int64_t finished = 0;
    for (std::size_t i = 0; i < shares_.size(); ++i) {
      Share& share = shares_[(worker + i) % shares_.size()];
      std::int64_t left = share.unclaimed.load(std::memory_order_relaxed);
      while (left > 0 && may_claim(own, finished == 0)) {
        if (!share.unclaimed.compare_exchange_weak(left, left - 1, std::memory_order_acquire,
                                                   std::memory_order_relaxed))
          continue;
        (*task_)(share.end - left, static_cast<int>(worker));
        ++finished;
        --left;
      }
    }
    if (finished == 0) return;
    own.task_time =
        static_cast<float>((std::chrono::steady_clock::now() - start).count()) / static_cast<float>(finished);
    unfinished_.fetch_sub(finished, std::memory_order_release);
  }

  LATHE_COMPACT void serve(std::size_t worker) {
    const auto called = [&] { return shares_[worker].unclaimed > 0 || stopping_; };
    bool surplus = false;
    std::chrono::steady_clock::time_point next_count;
    while (!stopping_) {
      if (surplus || !spin_until(called)) {
        // Sequential consistency: either `run` sees this sleeper, or the sleeper sees its tasks. Any wake-up, even one
        // that comes too late for a task, is followed by spinning, so that the next layer finds the thread ready.
        std::unique_lock lock(mutex_);
        ++sleepers_;
        if (!called()) wakeup_.wait(lock);  // NOLINT(bugprone-spuriously-wake-up-functions,cert-con36-c,cert-con54-cpp)
        --sleepers_;
      }
      work(worker);

      // A worker without a core would only take the others' time. Affinity can change, so it comes back to count again.
      const auto now = std::chrono::steady_clock::now();
      if (now < next_count) continue;
      next_count = now + std::chrono::milliseconds(250);
      const std::int64_t cores = os::cores_shared_with(callers_core_.load(std::memory_order_relaxed));
      surplus = static_cast<std::int64_t>(worker) >= std::min(cores, quota_);
      if (!surplus) continue;
      std::unique_lock lock(mutex_);
      stopped_.wait_until(lock, next_count, [&] { return stopping_.load(); });
    }
  }

  std::span<Share> shares_;  // Owned. A vector would bring a dozen functions into a small program.
  int process_ = os::process();
  std::int64_t quota_ = os::any_cores;
  std::mutex mutex_;
  std::condition_variable wakeup_, stopped_;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  alignas(128) std::atomic<std::int64_t> unfinished_ = 0;
  const TaskRef* task_ = nullptr;
  std::atomic<int> callers_core_ = os::current_core();
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
