// Connects count_lathe.cpp with those copies of lathe_step.cpp that are linked to it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "arm/lathe_calls.hpp"

namespace lathe::programs::arm {

struct ReadyStep {
  std::function<void()> run;
  std::string (*last_kernel)();
  Algorithm algorithm;
};

using PrepareStep = ReadyStep (*)(Case&, const Step&, Accumulation);

/// By the operator's name.
inline std::map<std::string_view, PrepareStep>& linked_operators() {
  static std::map<std::string_view, PrepareStep> operators;
  return operators;
}

}  // namespace lathe::programs::arm
