#include "bench/target.hpp"
#include "common/cpu_device.hpp"
#include "instances/cpu.hpp"

namespace lathe::programs::bench {

Target cpu_target(const DeviceOptions& options, double roofline_seconds) {
  return make_target<Cpu>(std::make_unique<CpuDevice>(options), host_roofline(options.threads, roofline_seconds));
}

}  // namespace lathe::programs::bench
