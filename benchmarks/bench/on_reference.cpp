#include "bench/target.hpp"
#include "common/reference_device.hpp"
#include "instances/reference.hpp"

namespace lathe::programs::bench {

Target reference_target(const DeviceOptions& options, double roofline_seconds) {
  return make_target<Reference>(std::make_unique<ReferenceDevice>(options), host_roofline(1, roofline_seconds));
}

}  // namespace lathe::programs::bench
