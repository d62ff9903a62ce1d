// What the programs that count.py starts have in common.
#pragma once

#include <unistd.h>

#include <cstddef>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

namespace lathe::programs::arm {

using Arguments = std::vector<std::string>;

/// Has the plugin count the second call, as the first may allocate or pack weights.
void count_second_call(const auto& call) {
  call();
  getppid();
  call();
  getppid();
}

/// Gives `body` the arguments, which must be `count`, and returns the exit status.
inline int run_program(int argc, char** argv, std::size_t count, void (*body)(const Arguments&)) {
  try {
    const Arguments arguments(argv + 1, argv + argc);
    if (arguments.size() != count) throw std::runtime_error("this program is started by count.py");
    body(arguments);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

}  // namespace lathe::programs::arm
