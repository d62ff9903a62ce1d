// The calls on which ACL 52.6 is known to differ from Lathe by more than rounding.
#pragma once

#include <limits>
#include <span>
#include <string_view>

#include "arm/agree/trial.hpp"

namespace lathe::programs::arm {

struct Difference {
  std::string_view name;  ///< As in docs/moving-from-acl.md.
  bool (*concerns)(const Trial&);
  double most_steps = std::numeric_limits<double>::infinity();  ///< The largest gap that it explains.
};

std::span<const Difference> known_differences();

}  // namespace lathe::programs::arm
