// Compiled for the oldest processor. It prints "avx2_fma: 50 0 0 200", or the same bytes after another name.
#include <array>
#include <cstdint>
#include <iostream>

#include "sharpen.hpp"

#ifdef __aarch64__
#include <sys/auxv.h>
#endif

namespace {

bool is_modern() {
#ifdef __aarch64__
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
}

}  // namespace

int main() {
  const std::array<std::uint8_t, 16> pixels{9, 9, 9, 9, 9, 16, 6, 9, 9, 6, 46, 9, 9, 9, 9, 9};
  std::array<std::uint8_t, 4> result{};
  const lathe::Quantization plain{.scale = 1, .zero_point = 0};

  Sharpen* const sharpen = is_modern() ? sharpen_modern : sharpen_baseline;
  std::cout << sharpen(ConstImage(pixels, {.h = 4, .w = 4}, plain), Image(result, {.h = 2, .w = 2}, plain)) << ':';
  for (const int value : result) std::cout << ' ' << value;
  std::cout << '\n';
}
