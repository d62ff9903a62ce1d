#pragma once

#include <atomic>
#include <chrono>
#include <cmath>
#include <stdexcept>
#include <string>
#include <thread>

#include "common/build_features.hpp"
#include "common/device.hpp"
#include "common/slow_worker.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::programs {

class CpuDevice : public DeviceOf<Cpu> {
 public:
  explicit CpuDevice(const DeviceOptions& options)
      : DeviceOf(std::in_place, CpuOptions{.threads = options.threads, .amx = options.amx}) {
    if (options.slow_worker > 1) slow_down_a_worker(options.slow_worker);
  }

  std::string description() const override {
    const auto threads = backend().threads();
    const std::string unused = unused_features();
    return processor_name() + ", " + std::string(Cpu::instruction_set) + ", " + std::to_string(threads) +
           (threads == 1 ? " thread" : " threads") + (backend().amx() ? ", with AMX" : "") + slowed_ +
           (unused.empty() ? "" : "; the CPU offers " + unused + ", which this build does not use");
  }

 private:
  void slow_down_a_worker(double factor) {
    std::atomic<bool> taken = false;
    double share = 1;
    detail::cpu::Launch(backend(), "", 1e9).run(100, [&, caller = std::this_thread::get_id()](std::int64_t, auto) {
      if (std::this_thread::get_id() != caller && !taken.exchange(true)) share = slow_down_this_thread(factor);
      if (!taken) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    });
    if (share == 1) throw std::runtime_error("--slow-worker needs Linux, two threads and two cores");
    slowed_ = ", one at " + std::to_string(std::lround(100 * share)) + "% of its speed";
  }

  std::string slowed_;
};

}  // namespace lathe::programs
