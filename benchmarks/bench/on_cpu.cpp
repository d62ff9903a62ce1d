#include "bench/target.hpp"
#include "common/cpu_device.hpp"
#include "instances/cpu/conv2d.hpp"
#include "instances/cpu/depthwise_conv2d.hpp"
#include "instances/cpu/instance_norm.hpp"
#include "instances/cpu/pool2d.hpp"
#include "instances/cpu/reduce.hpp"

namespace lathe::programs::bench {

Target cpu_target(const DeviceOptions& options, double roofline_seconds) {
  return make_target<Cpu>(std::make_unique<CpuDevice>(options), host_roofline(options.threads, roofline_seconds));
}

}  // namespace lathe::programs::bench
