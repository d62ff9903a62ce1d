// ONNX Runtime's threads, borrowed for a whole run of a subgraph. So the provider needs none of its own, learns how
// many the session has, and pays for the runtime's scheduling once and not in every layer.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <vector>

namespace lathe::provider {

class Crew {
 public:
  using Task = std::function<void(std::int64_t index, int worker)>;

  Crew();

  /// How many calls of `join` a run needs. It is at least as many as can be of use at once.
  std::size_t seats() const { return shares_.size(); }

  void begin();

  /// The first thread that comes runs `lead`, and the others take its tasks until it is done.
  void join(const std::function<void()>& lead) noexcept;

  /// Throws what `lead` threw.
  void end();

  /// The threads that have come so far, or that came while the last run lasted.
  int present() const;

  /// For the leader. It returns when all tasks are done, even if no other thread ever comes.
  void run(int workers, std::int64_t count, const Task& task);

 private:
  /// Each worker starts on its own share, so that from layer to layer it meets the data that its cache holds.
  struct alignas(128) Share {
    std::atomic<std::int64_t> unclaimed = 0;
    std::int64_t end = 0;
  };

  void work(std::size_t worker);

  std::vector<Share> shares_;
  const Task* task_ = nullptr;
  std::exception_ptr failure_;
  std::atomic<std::size_t> arrivals_ = 0, workers_ = 1;
  std::size_t stayed_ = 0;
  std::atomic<bool> over_ = false;
  alignas(128) std::atomic<std::int64_t> unfinished_ = 0;
};

}  // namespace lathe::provider
