#include "common/cpu_device.hpp"
#include "instances/cpu.hpp"
#include "net/make_target.hpp"

namespace lathe::programs::net {

Target cpu_target(const DeviceOptions& options) { return make_target<Cpu>(std::make_unique<CpuDevice>(options)); }

}  // namespace lathe::programs::net
