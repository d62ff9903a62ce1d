#include "common/reference_device.hpp"
#include "instances/reference.hpp"
#include "net/engine_on.hpp"

namespace lathe::programs::net {

std::unique_ptr<Engine> reference_engine(const DeviceOptions& options) {
  return std::make_unique<EngineOn<Reference, ReferenceDevice>>(options);
}

}  // namespace lathe::programs::net
