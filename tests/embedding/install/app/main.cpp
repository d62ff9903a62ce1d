// Runs one convolution on the CPU and on OpenCL, and prints both results after the major version of xsimd.
#include <array>
#include <iostream>
#include <lathe/cpu/conv2d.hpp>
#include <lathe/opencl/conv2d.hpp>

namespace {

template <class Backend>
void convolve() {
  using namespace lathe;
  const std::array<float, 9> pixels{1, 2, 3, 4, 5, 6, 7, 8, 9};
  const std::array<float, 4> weights{1, 0, 0, 1};
  std::array<float, 4> result{};

  Backend backend;
  const Conv2d<F32, NHWC, Backend> conv(backend, {}, Filter<F32>(weights, Ohwi{1, 2, 2, 1}));
  Tensor<F32, NHWC, Backend> x(backend, {1, 3, 3, 1});
  Tensor<F32, NHWC, Backend> y(backend, conv.output_shape(x.shape()));
  upload(backend, View<const F32, NHWC>(pixels, x.shape()), x);
  conv(backend, x, y);
  download(backend, y, View<F32, NHWC>(result, y.shape()));
  std::cout << ';';
  for (const float value : result) std::cout << ' ' << value;
}

}  // namespace

int main() try {
  std::cout << "xsimd " << XSIMD_VERSION_MAJOR;
  convolve<lathe::Cpu>();
  convolve<lathe::OpenCL>();
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
