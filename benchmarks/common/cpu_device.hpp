#pragma once

#include <string>

#include "common/build_features.hpp"
#include "common/device.hpp"
#include "lathe/cpu/backend.hpp"

namespace lathe::programs {

class CpuDevice : public DeviceOf<Cpu> {
 public:
  explicit CpuDevice(const DeviceOptions& options)
      : DeviceOf(std::in_place, CpuOptions{.threads = options.threads, .amx = options.amx}) {}

  std::string description() const override {
    const auto threads = backend().threads();
    const std::string unused = unused_features();
    return processor_name() + ", " + std::string(Cpu::instruction_set) + ", " + std::to_string(threads) +
           (threads == 1 ? " thread" : " threads") + (backend().amx() ? ", with AMX" : "") +
           (unused.empty() ? "" : "; the CPU offers " + unused + ", which this build does not use");
  }
};

}  // namespace lathe::programs
