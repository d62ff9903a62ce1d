#pragma once

#include "backends/device.hpp"
#include "lathe/opencl/backend.hpp"

namespace lathe::test {

/// Runs fewer random cases than `Cpu`, because each new variant of a kernel is compiled on first use.
inline Suite opencl_suite() {
  static OpenCL backend;
  return {.devices = {make_device("OpenCL", backend)}, .on_host = false, .share = 0.1};
}

}  // namespace lathe::test
