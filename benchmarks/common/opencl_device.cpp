#include "common/opencl_device.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "common/input.hpp"

namespace lathe::programs {

void list_opencl_devices() {
  for (int index = 0; const OpenCLDevice& device : OpenCL::devices()) {
    fmt::print("{}: {}, {} ({}, driver {})\n", index++, device.gpu ? "GPU" : "CPU", device.name, device.platform,
               device.driver);
  }
}

OpenCLTimer::OpenCLTimer(const DeviceOptions& options)
    : DeviceOf(std::in_place, OpenCLOptions{.device = options.device,
                                            .cache = options.cache,
                                            .tuning = options.tuning,
                                            .vendor_instructions = !options.portable,
                                            .profile = options.profile,
                                            .tune = options.tune}),
      portable_(options.portable) {
  if (!backend().tuning_status()) fmt::print(stderr, "{}\n", backend().tuning_status().message());
}

std::string OpenCLTimer::description() const {
  const OpenCLDevice& device = backend().device();
  return fmt::format("{}, OpenCL driver {}{}", device.name, device.driver, portable_ ? ", portable kernels" : "");
}

std::string OpenCLTimer::method() const {
  return backend().device().gpu ? "median device time, caches flushed" : "median device time, warm caches";
}

double OpenCLTimer::time(const Call& call, double min_seconds) {
  wall_time(call);  // Compiles.
  std::vector<double> times;
  for (const Stopwatch watch; times.size() < 3 || watch.seconds() < min_seconds;) {
    flush_caches();
    times.push_back(time_once(call));
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

// Drivers do not tell the size of the last cache, so this is larger than any. It also keeps the device busy while the
// host enqueues the call, so that no gap opens between the call's kernels.
void OpenCLTimer::flush_caches() {
  const OpenCLDevice& device = backend().device();
  if (!device.gpu) return;
  const auto bytes = static_cast<std::size_t>(
      std::min<std::int64_t>((device.shares_memory ? 32 : 256) << 20, device.max_buffer_bytes));
  if (flush_() == nullptr) flush_ = cl::Buffer(backend().context(), CL_MEM_READ_WRITE, bytes);
  const cl_int status = backend().queue().enqueueFillBuffer(flush_, cl_uint{0}, 0, bytes);
  require(status == CL_SUCCESS, "cannot flush the device's caches: OpenCL error {}", status);
}

std::vector<Overhead> OpenCLTimer::take_overheads() {
  const OpenCLProfile profile = backend().take_profile();
  programs_ += profile.programs_compiled + profile.programs_loaded;
  return {{"compile", profile.compile_seconds}, {"transfer", profile.transfer_seconds}};
}

}  // namespace lathe::programs
