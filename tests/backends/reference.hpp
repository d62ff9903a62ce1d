#pragma once

#include "backends/device.hpp"
#include "lathe/reference/backend.hpp"

namespace lathe::test {

/// What counts here is the values worked out by hand. The random cases add only that views and layouts are followed.
inline Suite reference_suite() {
  static Reference backend;
  return {.devices = {make_device("Reference", backend)}, .share = 0.1};
}

}  // namespace lathe::test
