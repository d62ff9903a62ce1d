// What the counted programs share. count.py starts each as `PROGRAM WORKLOADS LAYER TYPE LAYOUT second|first`.
#pragma once

#include <functional>
#include <string_view>

#include "bench/problem.hpp"
#include "common/device.hpp"

namespace lathe::programs::arm {

class Counter {
 public:
  explicit Counter(bool warms_up) : warms_up_(warms_up) {}

  /// Has the plugin count one call: the second, as the first may allocate or pack weights.
  void count(const Call& call) const;

  /// Names what was last counted. `fault` is empty if its result was right.
  static void report(std::string_view who, std::string_view method, std::string_view fault);

 private:
  bool warms_up_;
};

/// Builds the problem that the arguments name, and returns the exit status.
int run_counted(int argc, char** argv, const std::function<void(bench::Problem&, const Counter&)>& body);

}  // namespace lathe::programs::arm
