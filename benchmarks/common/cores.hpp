// Choosing and naming the cores that a program runs on.
#pragma once

#include <string>

namespace lathe::programs {

/// Keeps this thread, and those that it starts later, on the cores of a list such as "0,4-7". Throws if it cannot.
void pin_to_cores(const std::string& list);

/// The kinds of Arm core that this thread may run on, such as "4 x Cortex-A55 + 2 x Cortex-A76". Empty on others.
std::string arm_core_names();

}  // namespace lathe::programs
