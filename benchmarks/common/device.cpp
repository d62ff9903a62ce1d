#include "common/device.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <fstream>

namespace lathe::programs {

double Device::wall_time(const Call& call) {
  const Stopwatch watch;
  call();
  finish();
  return watch.seconds();
}

double Device::time(const Call& call, double min_seconds) {
  return fastest([&] { return time_once(call); }, min_seconds);
}

double fastest(const std::function<double()>& measure, double min_seconds) {
  const Stopwatch watch;
  double best = measure();
  do best = std::min(best, measure());
  while (watch.seconds() < min_seconds);
  return best;
}

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    // x86 names the processor; Arm boards name themselves, if anything.
    const bool names = line.starts_with("model name") || line.starts_with("Model\t") || line.starts_with("Hardware");
    if (const auto colon = line.find(": "); names && colon != std::string::npos) return line.substr(colon + 2);
  }
  utsname system{};
  return uname(&system) == 0 ? system.machine : "unknown processor";
}

}  // namespace lathe::programs
