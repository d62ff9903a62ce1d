#pragma once

#include <functional>
#include <string>

namespace lathe {

class OpenCL;

namespace test {

/// Makes a call whose kernels never reach the driver, and names what else it did that a repeated call must not.
std::string rehearse(OpenCL& backend, const std::function<void()>& call);

}  // namespace test
}  // namespace lathe
