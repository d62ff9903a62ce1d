#include "common/cpu_device.hpp"
#include "net/host.hpp"

namespace lathe::programs::net {

ModelHost cpu_host(const DeviceOptions& options) { return make_host<Cpu>(std::make_unique<CpuDevice>(options)); }

}  // namespace lathe::programs::net
