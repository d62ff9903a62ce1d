#include "common/opencl_device.hpp"
#include "instances/opencl.hpp"
#include "net/engine_on.hpp"

namespace lathe::programs::net {

std::unique_ptr<Engine> opencl_engine(const DeviceOptions& options) {
  return std::make_unique<EngineOn<OpenCL, OpenCLTimer>>(options);
}

}  // namespace lathe::programs::net
