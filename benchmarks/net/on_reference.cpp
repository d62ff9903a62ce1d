#include "common/reference_device.hpp"
#include "instances/reference.hpp"
#include "net/make_target.hpp"

namespace lathe::programs::net {

Target reference_target(const DeviceOptions& options) {
  return make_target<Reference>(std::make_unique<ReferenceDevice>(options));
}

}  // namespace lathe::programs::net
