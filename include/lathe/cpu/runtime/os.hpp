// What a thread pool asks of the operating system, beyond standard C++.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <string>
#include <string_view>

#include "lathe/core/compact.hpp"
#include "lathe/core/message.hpp"

#if !defined(_WIN32) && !defined(__wasi__)
#include <unistd.h>

#include <csignal>
#endif
#ifdef __linux__
#include <sched.h>
#endif

namespace lathe::detail::os {

#if defined(_WIN32) || defined(__wasi__)

inline int process() { return 0; }
struct SignalsBlocked {};

#else

/// It differs in the child of a `fork`.
inline int process() { return getpid(); }

/// Threads that start while it lives take no signal but those of their own faults.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  }

  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked(SignalsBlocked&&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(SignalsBlocked&&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

#endif

inline constexpr std::int64_t any_cores = std::numeric_limits<std::int64_t>::max();

#ifdef __linux__

inline int current_core() { return sched_getcpu(); }

/// The cores that the calling thread may use, if `core` is among them. If not, someone has placed the threads apart.
inline std::int64_t cores_shared_with(int core) {
  cpu_set_t allowed;
  const bool shared =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_ISSET(static_cast<std::size_t>(core), &allowed);
  return shared ? CPU_COUNT(&allowed) : any_cores;
}

/// Empty if the file cannot be read.
LATHE_COMPACT inline std::string read_short_file(std::string_view folder, std::string_view name) {
  std::array<char, 4096> text{};
  std::FILE* const file = std::fopen(join({folder, name}).c_str(), "re");
  if (file == nullptr) return {};
  const std::size_t size = std::fread(text.data(), 1, text.size(), file);
  static_cast<void>(std::fclose(file));
  return join({std::string_view(text.data(), size)});
}

/// How many cores the processor time of this process's control groups amounts to, rounded up.
LATHE_COMPACT inline std::int64_t cores_in_quota(std::string_view root = "") {
  // A line is "number:controllers:path". Version 1 has a tree for the controller "cpu", and version 2 one for all.
  const std::string groups = read_short_file(root, "/proc/self/cgroup");
  const std::size_t own_tree = std::min({groups.find(":cpu:"), groups.find(":cpu,"), groups.find(",cpu:")});
  const bool unified = own_tree == std::string::npos;
  const std::size_t start = groups.find('/', unified ? groups.find("0::") : own_tree);
  if (start == std::string::npos) return any_cores;

  // A group's parents limit it too, and a container may see its own group as the top.
  std::int64_t cores = any_cores;
  const std::string_view line = std::string_view(groups).substr(start, groups.find('\n', start) - start);
  for (std::string_view path = line;; path = path.substr(0, path.rfind('/'))) {
    const std::string folder = join({root, unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu", path});
    const std::string limit = join({read_short_file(folder, unified ? "/cpu.max" : "/cpu.cfs_quota_us"),
                                    read_short_file(folder, "/cpu.cfs_period_us")});
    char* rest = nullptr;
    const std::int64_t quota = std::strtoll(limit.c_str(), &rest, 10);
    const std::int64_t period = std::strtoll(rest, nullptr, 10);
    if (quota > 0 && period > 0) cores = std::min(cores, (quota - 1) / period + 1);
    if (path.empty()) return cores;
  }
}

#else

inline int current_core() { return 0; }
inline std::int64_t cores_shared_with(int /*core*/) { return any_cores; }
inline std::int64_t cores_in_quota() { return any_cores; }

#endif

}  // namespace lathe::detail::os
