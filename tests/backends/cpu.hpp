#pragma once

#include <cstddef>
#include <cstring>
#include <optional>

#include "backends/device.hpp"
#include "lathe/cpu/backend.hpp"

namespace lathe::test {

/// A `Cpu` that owns nothing. Its tasks run backwards on the calling thread, as if on five workers. A first call
/// measures the scratch memory, and the repeated one is lent just that much, full of NaNs and against a fence.
inline Device borrowing_cpu() {
  static Cpu cpu;
  static std::optional<FencedMemory> scratch;
  Device device = make_device("Cpu with the caller's threads and scratch", cpu);
  device.prepare = [](bool repeat) {
    constexpr int workers = 5;
    CpuOptions options{.threads = workers, .parallel_for = [](int64_t count, const CpuTask& task) {
                         for (int64_t i = 0; i < count; ++i)
                           task(count - 1 - i, workers - 1 - static_cast<int>(i % workers));
                       }};
    options.amx = true;
    if (repeat) {
      scratch.emplace(static_cast<int64_t>(cpu.scratch_bytes()), Fence::after);
      options.scratch = {scratch->data<std::byte>(), cpu.scratch_bytes()};
      std::memset(options.scratch.data(), 0xff, options.scratch.size());
    }
    cpu = Cpu(options);
  };
  return device;
}

inline Suite cpu_suite() {
  static Cpu alone;
  static Cpu pool({.threads = 3, .amx = true});
  return {
      .devices = {make_device("Cpu with 1 thread", alone), borrowing_cpu(), make_device("Cpu with 3 threads", pool)},
      .repeats_calls = true};
}

}  // namespace lathe::test
