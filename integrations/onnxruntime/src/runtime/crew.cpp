#include "runtime/crew.hpp"

#include <algorithm>
#include <lathe/simd/isa.hpp>
#include <thread>
#include <utility>

namespace lathe::provider {
namespace {

/// It soon gives way, as the thread that it waits for may need this core.
void spin_until(const auto& condition) {
  for (int turn = 0; !condition(); turn = std::min(turn + 1, 1000))
    turn < 1000 ? detail::simd::pause() : std::this_thread::yield();
}

}  // namespace

Crew::Crew() : shares_(std::clamp(std::thread::hardware_concurrency(), 1U, 1024U)) {}

void Crew::begin() {
  arrivals_ = 0;
  over_ = false;
}

void Crew::join(const std::function<void()>& lead) noexcept {
  const std::size_t worker = arrivals_++;
  if (worker == 0) {
    try {
      lead();
    } catch (...) {
      failure_ = std::current_exception();
    }
    stayed_ = arrivals_;
    over_ = true;
  }
  // One without a share stays too, or its thread would come again and be counted twice.
  while (!over_) {
    spin_until([&] { return shares_[worker].unclaimed > 0 || over_; });
    if (!over_) work(worker);
  }
}

void Crew::end() {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

int Crew::present() const { return static_cast<int>(over_ ? stayed_ : arrivals_.load()); }

void Crew::run(int workers, std::int64_t count, const Task& task) {
  task_ = &task;
  unfinished_ = count;
  workers_ = static_cast<std::size_t>(workers);
  std::int64_t end = 0;
  for (std::int64_t i = 0; i < workers; ++i) {
    Share& share = shares_[static_cast<std::size_t>(i)];
    const std::int64_t size = count / workers + (i < count % workers ? 1 : 0);
    share.end = end += size;
    share.unclaimed = size;
  }
  work(0);
  spin_until([&] { return unfinished_ == 0; });
}

// `task_` and `end` are read only while holding a claim, and `run` cannot return while one is unreported.
void Crew::work(std::size_t worker) {
  const std::size_t workers = workers_;
  std::int64_t finished = 0;
  for (std::size_t i = 0; worker < workers && i < workers; ++i) {
    Share& share = shares_[(worker + i) % workers];
    for (std::int64_t left = share.unclaimed; left > 0;) {
      if (!share.unclaimed.compare_exchange_weak(left, left - 1)) continue;
      (*task_)(share.end - left--, static_cast<int>(worker));
      ++finished;
    }
  }
  if (finished > 0) unfinished_ -= finished;
}

}  // namespace lathe::provider
