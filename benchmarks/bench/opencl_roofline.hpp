#pragma once

#include <memory>

#include "bench/roofline.hpp"
#include "common/opencl_device.hpp"

namespace lathe::programs::bench {

/// The device must outlive it. `min_seconds` is spent on each measurement.
std::unique_ptr<Roofline> opencl_roofline(OpenCLTimer& device, double min_seconds);

}  // namespace lathe::programs::bench
