#include "common/reference_device.hpp"
#include "net/host.hpp"

namespace lathe::programs::net {

ModelHost reference_host(const DeviceOptions& options) {
  return make_host<Reference>(std::make_unique<ReferenceDevice>(options));
}

}  // namespace lathe::programs::net
