// A back end as lathe-net sees it. Each has a unit that builds a `Target`, and a line in main.cpp.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "common/device.hpp"
#include "net/memory_plan.hpp"

namespace lathe::programs::net {

/// A network's memory on a device. The host's side of `write` and `read` is in NHWC.
struct Runtime {
  /// Packs the layer's weights. The call may be used while the runtime lives.
  std::function<Call(const Layer&)> prepare;
  std::function<void(TensorId, const HostTensor&)> write;
  std::function<HostTensor(TensorId)> read;
};

struct Target {
  std::unique_ptr<Device> device;
  std::function<Runtime(const Network&, const MemoryPlan&, Order)> load;
};

Target cpu_target(const DeviceOptions& options);
Target opencl_target(const DeviceOptions& options);
Target reference_target(const DeviceOptions& options);

}  // namespace lathe::programs::net
