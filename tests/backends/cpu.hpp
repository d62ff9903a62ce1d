#pragma once

#include "backends/device.hpp"
#include "lathe/cpu/backend.hpp"

namespace lathe::test {

inline Suite cpu_suite() {
  static Cpu alone;
  static Cpu pool({.threads = 3});
  return {.devices = {make_device("Cpu with 1 thread", alone), make_device("Cpu with 3 threads", pool)},
          .repeats_calls = true};
}

}  // namespace lathe::test
