#include "common/cpu_device.hpp"
#include "instances/cpu.hpp"
#include "net/engine_on.hpp"

namespace lathe::programs::net {

std::unique_ptr<Engine> cpu_engine(const DeviceOptions& options) {
  return std::make_unique<EngineOn<Cpu, CpuDevice>>(options);
}

}  // namespace lathe::programs::net
