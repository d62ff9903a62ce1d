#pragma once

#include <string>

#include "common/device.hpp"
#include "lathe/cpu/backend.hpp"

namespace lathe::programs {

class CpuDevice : public DeviceOf<Cpu> {
 public:
  explicit CpuDevice(const DeviceOptions& options) : DeviceOf(std::in_place, CpuOptions{.threads = options.threads}) {}

  std::string description() const override {
    const auto threads = backend().threads();
    return processor_name() + ", " + std::string(Cpu::instruction_set) + ", " + std::to_string(threads) +
           (threads == 1 ? " thread" : " threads");
  }
};

}  // namespace lathe::programs
