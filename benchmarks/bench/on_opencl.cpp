#include "bench/opencl_roofline.hpp"
#include "bench/target.hpp"
#include "instances/opencl.hpp"

namespace lathe::programs::bench {

Target opencl_target(const DeviceOptions& options, double roofline_seconds) {
  auto device = std::make_unique<OpenCLTimer>(options);
  auto roofline = opencl_roofline(*device, roofline_seconds);
  return make_target<OpenCL>(std::move(device), std::move(roofline));
}

}  // namespace lathe::programs::bench
