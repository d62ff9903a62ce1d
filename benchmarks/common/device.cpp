#include "common/device.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <fstream>

#include "common/cores.hpp"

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
  if (std::string cores = arm_core_names(); !cores.empty()) return cores;
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const bool names = line.starts_with("model name");
    if (const auto colon = line.find(": "); names && colon != std::string::npos) return line.substr(colon + 2);
  }
  utsname system{};
  return uname(&system) == 0 ? system.machine : "unknown processor";
}

}  // namespace lathe::programs
