#include "common/opencl_device.hpp"
#include "instances/opencl/convert.hpp"
#include "net/host.hpp"

namespace lathe::programs::net {

ModelHost opencl_host(const DeviceOptions& options) {
  return make_host<OpenCL>(std::make_unique<OpenCLTimer>(options));
}

}  // namespace lathe::programs::net
