#pragma once

#include <stdexcept>
#include <string>

#include "common/device.hpp"
#include "lathe/reference/backend.hpp"

namespace lathe::programs {

class ReferenceDevice : public DeviceOf<Reference> {
 public:
  explicit ReferenceDevice(const DeviceOptions& options) : DeviceOf(std::in_place) {
    if (options.threads != 1) throw std::runtime_error("--threads must be 1 for the reference back end");
  }

  std::string description() const override { return processor_name() + ", reference"; }
};

}  // namespace lathe::programs
