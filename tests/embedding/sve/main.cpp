// Makes a back end in both ways, and prints why it cannot.
#include <cstdio>

#include "lathe/cpu/backend.hpp"

int main() {
  for (const bool with_options : {false, true}) {
    try {
      const lathe::Cpu cpu = with_options ? lathe::Cpu({.threads = 2}) : lathe::Cpu();
      std::puts("made");
    } catch (const lathe::Error& error) {
      std::puts(error.what());
    }
  }
}
