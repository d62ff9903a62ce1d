#include "bench/target.hpp"
#include "common/cpu_device.hpp"
#include "instances/cpu.hpp"

namespace lathe::programs::bench {

Target cpu_target(const DeviceOptions& options, double roofline_seconds) {
  auto device = std::make_unique<CpuDevice>(options);
  auto roofline = host_roofline(options.threads, roofline_seconds, device->backend().amx());
  return make_target<Cpu>(std::move(device), std::move(roofline));
}

}  // namespace lathe::programs::bench
