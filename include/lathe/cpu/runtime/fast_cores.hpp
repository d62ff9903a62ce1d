#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string_view>
#include <thread>
#include <vector>

#include "lathe/cpu/runtime/os.hpp"

#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

namespace lathe {
namespace detail::os {

#ifdef __linux__

/// All but the weakest kind, if that has under two thirds of the strongest one's capacity.
inline std::int64_t count_fast_cores(std::span<const int> cores, std::string_view root = "") {
  std::vector<std::int64_t> capacities;
  for (const int core : cores) {
    const std::string text = read_short_file(join({root, "/sys/devices/system/cpu/cpu", core}), "/cpu_capacity");
    capacities.push_back(std::strtoll(text.c_str(), nullptr, 10));
  }
  const auto [weakest, strongest] = std::ranges::minmax(capacities);
  return std::ssize(cores) - (3 * weakest < 2 * strongest ? std::ranges::count(capacities, weakest) : 0);
}

#endif

}  // namespace detail::os

/// A value for `CpuOptions::threads`: how many of the cores that this thread may use are not little ones. At least 1.
inline int fast_cores() {
#if defined(__linux__)
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    std::vector<int> cores;
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (CPU_ISSET(static_cast<std::size_t>(core), &allowed)) cores.push_back(core);
    }
    return static_cast<int>(std::min(detail::os::count_fast_cores(cores), detail::os::cores_in_quota()));
  }
#elif defined(__APPLE__)
  int count = 0;
  if (std::size_t size = sizeof count; sysctlbyname("hw.perflevel0.logicalcpu", &count, &size, nullptr, 0) == 0)
    return count;
#endif
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

}  // namespace lathe
