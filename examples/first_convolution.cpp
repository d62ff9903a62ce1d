#include <array>
#include <iostream>
#include <lathe/cpu/conv2d.hpp>

int main() {
  using namespace lathe;
  const std::array<float, 9> pixels{1, 2, 3, 4, 5, 6, 7, 8, 9};
  const std::array<float, 4> weights{1, 0, 0, 1};
  std::array<float, 4> result{};

  Cpu cpu({.threads = 2});
  const Conv2d<F32, NHWC, Cpu> conv(cpu, {.activation = Activation::relu()},  // Packs the weights, once.
                                    Filter<F32>(weights, Ohwi{.o = 1, .h = 2, .w = 2, .i = 1}));

  const View<const F32, NHWC> x(pixels, {.n = 1, .h = 3, .w = 3, .c = 1});  // Your own memory: no copy, no padding.
  const View<F32, NHWC> y(result, conv.output_shape(x.shape()));
  conv(cpu, x, y);

  for (const float value : result) std::cout << value << ' ';  // 6 8 12 14
  std::cout << '\n';
}
