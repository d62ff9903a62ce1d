// Makes sure that no work is left in a queue when its back end, or the process, ends.
#pragma once

#include <memory>
#include <vector>

#include "lathe/opencl/runtime/api.hpp"

namespace lathe::detail::ocl {

class Drain {
 public:
  /// PoCL compiles a kernel when it first runs, on a thread of its own, and crashes if the statics of its compiler are
  /// destroyed meanwhile. They can go before a back end in a global does, but not before the thread-locals of the
  /// thread that exits. `at_exit` is for such drivers alone, since it keeps a shared library loaded until then.
  Drain(const cl::CommandQueue& queue, bool at_exit) : queue_(std::make_shared<const cl::CommandQueue>(queue)) {
    if (!at_exit) return;
    thread_local Watched watched;
    std::erase_if(watched.queues, [](const auto& known) { return known.expired(); });
    watched.queues.emplace_back(queue_);
  }

  Drain(const Drain&) = delete;
  Drain& operator=(const Drain&) = delete;
  ~Drain() { clFinish((*queue_)()); }

 private:
  struct Watched {
    std::vector<std::weak_ptr<const cl::CommandQueue>> queues;

    ~Watched() {
      for (const auto& known : queues) {
        if (const auto queue = known.lock()) clFinish((*queue)());
      }
    }
  };

  std::shared_ptr<const cl::CommandQueue> queue_;
};

}  // namespace lathe::detail::ocl
