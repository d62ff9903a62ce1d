#include "common/cores.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <map>
#include <string_view>

#include "common/input.hpp"

#ifdef __linux__
#include <sched.h>
#include <sys/auxv.h>

namespace lathe::programs {
namespace {

std::string core_name(unsigned long implementer, unsigned long part) {
  const std::map<unsigned long, std::string_view> of_arm{
      {0xc05, "Cortex-A5"},   {0xc07, "Cortex-A7"},   {0xc08, "Cortex-A8"},    {0xc09, "Cortex-A9"},
      {0xc0e, "Cortex-A17"},  {0xc0f, "Cortex-A15"},  {0xd03, "Cortex-A53"},   {0xd04, "Cortex-A35"},
      {0xd05, "Cortex-A55"},  {0xd07, "Cortex-A57"},  {0xd08, "Cortex-A72"},   {0xd09, "Cortex-A73"},
      {0xd0a, "Cortex-A75"},  {0xd0b, "Cortex-A76"},  {0xd0c, "Neoverse-N1"},  {0xd0d, "Cortex-A77"},
      {0xd40, "Neoverse-V1"}, {0xd41, "Cortex-A78"},  {0xd42, "Cortex-A78AE"}, {0xd44, "Cortex-X1"},
      {0xd46, "Cortex-A510"}, {0xd47, "Cortex-A710"}, {0xd48, "Cortex-X2"},    {0xd49, "Neoverse-N2"},
      {0xd4d, "Cortex-A715"}, {0xd4e, "Cortex-X3"},   {0xd4f, "Neoverse-V2"},  {0xd80, "Cortex-A520"},
      {0xd81, "Cortex-A720"}, {0xd82, "Cortex-X4"}};
  if (implementer == 0x41 && of_arm.contains(part)) return std::string(of_arm.at(part));
  return fmt::format("core {:#x} of implementer {:#x}", part, implementer);
}

cpu_set_t allowed_cores() {
  cpu_set_t cores{};
  require(sched_getaffinity(0, sizeof cores, &cores) == 0, "cannot tell which cores this process may use");
  return cores;
}

/// For when /proc is not mounted, or is that of an emulator's host.
std::string current_core_name() {
#ifdef __aarch64__
  if ((getauxval(AT_HWCAP) & HWCAP_CPUID) != 0) {
    unsigned long id = 0;
    asm volatile("mrs %0, midr_el1" : "=r"(id));
    return core_name(id >> 24U & 0xffU, id >> 4U & 0xfffU);
  }
#endif
  return {};
}

}  // namespace

void pin_to_cores(const std::string& list) {
  const auto number = [&](std::string_view text) {
    std::size_t core = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), core);
    require(error == std::errc{} && end == text.end() && core < CPU_SETSIZE,
            "'{}' is not a list of cores such as 0,4-7", list);
    return core;
  };
  cpu_set_t wanted{};
  for (std::size_t begin = 0, end = 0; begin <= list.size(); begin = end + 1) {
    end = std::min(list.find(',', begin), list.size());
    const std::string_view range = std::string_view(list).substr(begin, end - begin);
    const std::size_t dash = range.find('-');
    const std::size_t first = number(range.substr(0, dash));
    const std::size_t last = dash == std::string_view::npos ? first : number(range.substr(dash + 1));
    require(first <= last, "the range {} runs backwards", range);
    for (std::size_t core = first; core <= last; ++core) CPU_SET(core, &wanted);
  }
  // Linux leaves out the cores that it cannot give, and fails only if none remains.
  const cpu_set_t given = sched_setaffinity(0, sizeof wanted, &wanted) == 0 ? allowed_cores() : cpu_set_t{};
  for (std::size_t core = 0; core < CPU_SETSIZE; ++core) {
    require(!CPU_ISSET(core, &wanted) || CPU_ISSET(core, &given), "core {} is absent, offline or not allowed", core);
  }
}

std::string arm_core_names() {
  const cpu_set_t allowed = allowed_cores();
  std::map<std::string, int> counts;
  std::ifstream info("/proc/cpuinfo");
  unsigned long core = 0;
  unsigned long implementer = 0;
  for (std::string line; std::getline(info, line);) {
    const auto value = [&] { return std::strtoul(line.c_str() + (line.find(':') + 1), nullptr, 0); };
    if (line.starts_with("processor")) core = value();
    if (line.starts_with("CPU implementer")) implementer = value();
    if (line.starts_with("CPU part") && CPU_ISSET(core, &allowed)) ++counts[core_name(implementer, value())];
  }
  std::string names;
  for (const auto& [name, count] : counts) names += fmt::format("{}{} x {}", names.empty() ? "" : " + ", count, name);
  return names.empty() ? current_core_name() : names;
}

}  // namespace lathe::programs

#else

void lathe::programs::pin_to_cores(const std::string& /*list*/) { require(false, "pinning needs Linux"); }
std::string lathe::programs::arm_core_names() { return {}; }

#endif
