// Compiled for the oldest processor. It prints "avx2_fma: 50 0 0 200", or the same bytes after another name.
#include <array>
#include <cstdint>
#include <iostream>

#include "sharpen.hpp"

int main() {
  const std::array<std::uint8_t, 16> pixels{9, 9, 9, 9, 9, 16, 6, 9, 9, 6, 46, 9, 9, 9, 9, 9};
  std::array<std::uint8_t, 4> result{};
  const lathe::Quantization plain{.scale = 1, .zero_point = 0};

  Sharpen& sharpen = lathe::choose(sharpen_modern, sharpen_baseline);
  std::cout << sharpen(ConstImage(pixels, {.h = 4, .w = 4}, plain), Image(result, {.h = 2, .w = 2}, plain)) << ':';
  for (const int value : result) std::cout << ' ' << value;
  std::cout << '\n';

  try {
    sharpen(ConstImage(pixels, {.h = 4, .w = 4}, plain), Image(result, {.w = 4}, plain));
    return 1;
  } catch (const lathe::Error&) {  // A copy's errors reach its caller.
    return 0;
  }
}
