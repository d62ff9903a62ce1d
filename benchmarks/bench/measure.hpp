#pragma once

#include <vector>

#include "bench/report.hpp"
#include "bench/target.hpp"

namespace lathe::programs::bench {

struct Plan {
  std::vector<Workload> layers;
  std::vector<Type> types;
  std::vector<Order> orders;
  double min_seconds = 0;  ///< For each layer in each type and layout.
};

/// Times and checks every combination. Progress, if it is a terminal, and wrong results go to the standard error.
Report measure(const Plan& plan, Target& target);

}  // namespace lathe::programs::bench
