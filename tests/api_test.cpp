// The public API as a user writes it. The first part is the design's own example, and must keep compiling unchanged.
#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "harness/catch.hpp"
#include "instances/cpu.hpp"
#include "instances/reference.hpp"
#include "lathe/testing/compare.hpp"

// clang-format off
// NOLINTBEGIN
#include <lathe/cpu.hpp>   // or one operator: <lathe/cpu/conv2d.hpp>; also <lathe/opencl.hpp>, <lathe/reference.hpp>
using namespace lathe;

// Written once, runs on Cpu, OpenCL or Reference, in either layout, in F32 or F16.
template <class T, class Layout, class Backend>
void stem(Backend& backend, View<const T, Layout> image, std::span<const float> weights,
          std::span<const float> bias, View<T, Layout> result) {
  Tensor<T, Layout, Backend> x(backend, image.shape());
  upload(backend, image, x);

  // An operator with weights is an object: packed once, immutable, usable at any N, H and W.
  const Conv2d<T, Layout, Backend> conv(
      backend, {.stride = {2, 2}, .padding = Padding::same(), .activation = Activation::relu6()},
      Filter<F32>(weights, Oihw{32, 3, 3, 3}), bias);
  Tensor<T, Layout, Backend> y(backend, conv.output_shape(x.shape()));
  conv(backend, x, y);

  // An operator without weights is a function: (backend, parameters, inputs..., output).
  const Pool2dParams params{.kind = Pool::average, .window = {3, 3}, .stride = {2, 2},
                            .padding = {.top = 1, .bottom = 1, .left = 1, .right = 1},
                            .count_padding = true, .ceil_mode = true};
  Tensor<T, Layout, Backend> z(backend, output_shape(params, y.shape()));
  pool2d(backend, params, y, z);
  download(backend, z, result);
}

// On the CPU, operators work in place on the caller's memory. 8-bit views carry their quantisation.
void quantized(std::span<const std::uint8_t> pixels, std::span<const std::uint8_t> weights,
               std::span<const std::int32_t> bias, std::span<std::uint8_t> features, std::span<std::uint8_t> means) {
  Cpu cpu({.threads = 2});   // `Cpu cpu;` uses the calling thread alone
  const Quantization in{.scale = 0.5f, .zero_point = 120}, out{.scale = 2.0f, .zero_point = 7};
  const View<const QASYMM8, NHWC> x(pixels, {.n = 1, .h = 56, .w = 56, .c = 24}, in);
  const View<QASYMM8, NHWC> y(features, {1, 54, 54, 24}, out), mean(means, {1, 1, 1, 24}, out);

  const DepthwiseConv2d<QASYMM8, NHWC, Cpu> depthwise(
      cpu, {}, Filter<QASYMM8>(weights, Hwio{3, 3, 1, 24}, {.scale = 0.02f, .zero_point = 130}), bias,
      {.input = in, .output = out});
  depthwise(cpu, x, y);
  reduce(cpu, {.kind = Reduce::mean, .axes = Axis::h | Axis::w}, y, mean);
}
// NOLINTEND
// clang-format on

namespace {

/// The first layers of a network on a 9x9 image of ones, with every weight 1/8 and every bias 1/2.
template <class T, class Layout, class Backend>
void check_stem() {
  using Element = typename T::storage;
  const std::vector<Element> image(9 * 9 * 3, 1.0F);
  const std::vector<float> weights(32 * 3 * 3 * 3, 0.125F);
  const std::vector<float> bias(32, 0.5F);
  std::vector<Element> memory(3 * 3 * 32);
  const View<T, Layout> result(memory, to_layout<Layout>(Shape<NHWC>{1, 3, 3, 32}));
  Backend backend;
  stem(backend, View<const T, Layout>(image, to_layout<Layout>(Shape<NHWC>{1, 9, 9, 3})), weights, bias, result);

  // The convolution gives 2 in a corner, 2.75 along an edge and 3.875 inside.
  const float corner = (2 + 2 * 2.75F + 3.875F) / 9;
  const float edge = (3 * 2.75F + 3 * 3.875F) / 9;
  const std::vector<float> plane{corner, edge, corner, edge, 3.875F, edge, corner, edge, corner};
  const View<const F32, NCHW> expected(plane, {1, 32, 3, 3}, {.c = 0, .h = 3});
  const testing::Comparison comparison =
      testing::compare(result, expected, {.relative = std::same_as<T, F16> ? 5e-4 : 1e-6});
  INFO(comparison.message());
  CHECK(comparison.ok());
}

TEST_CASE("One piece of code serves every type, layout and back end") {
  check_stem<F32, NHWC, Cpu>();
  check_stem<F16, NCHW, Cpu>();
  check_stem<F32, NCHW, Reference>();
  check_stem<F16, NHWC, Reference>();
}

TEST_CASE("8-bit operators work on the caller's memory") {
  const std::vector<std::uint8_t> pixels(56 * 56 * 24, 130);
  const std::vector<std::uint8_t> weights(3 * 3 * 24, 150);
  const std::vector<std::int32_t> bias(24, 200);
  std::vector<std::uint8_t> features(54 * 54 * 24);
  std::vector<std::uint8_t> means(24);
  quantized(pixels, weights, bias, features, means);

  // (9 * 10 * 20 + 200) * 0.5 * 0.02 / 2 + 7
  CHECK(std::ranges::count(features, 17) == std::ssize(features));
  CHECK(means == std::vector<std::uint8_t>(24, 17));
}

TEST_CASE("Slices of one tensor are the inputs and the output of a call") {
  std::vector<float> memory{1, 2, 0, 3, 4, 0};
  const View<F32, NHWC> whole(memory, {1, 1, 2, 3});
  Cpu cpu;
  add(cpu, {}, whole.slice(Axis::c, 0, 1), whole.slice(Axis::c, 1, 1), whole.slice(Axis::c, 2, 1));
  CHECK(memory == std::vector<float>{1, 2, 3, 3, 4, 7});
}

}  // namespace
