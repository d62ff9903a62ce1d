#include "common/opencl_device.hpp"
#include "instances/opencl.hpp"
#include "net/make_target.hpp"

namespace lathe::programs::net {

Target opencl_target(const DeviceOptions& options) {
  return make_target<OpenCL>(std::make_unique<OpenCLTimer>(options));
}

}  // namespace lathe::programs::net
