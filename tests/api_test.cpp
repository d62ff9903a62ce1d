// The public API as a user writes it. The first part is the design's own example, and must keep compiling unchanged.
#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "core/callers_mode.hpp"
#include "core/refusal.hpp"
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

/// `make` builds an operator that keeps the shape of a pixel with two channels.
template <class Backend>
void check_moves(Backend& backend, const auto& make) {
  const std::vector<float> input{1, 2};
  std::vector<float> output(2);
  const View<const F32, NHWC> x(input, {.c = 2});
  const View<F32, NHWC> y(output, {.c = 2});
  auto first = make();
  auto second = std::move(first);
  second(backend, x, y);
  const std::vector<float> expected = output;
  const auto check_refuses = [&](const auto& op) {
    CHECK(test::mentions(test::refusal([&] { op(backend, x, y); }), ": the operator was moved from"));
    CHECK(test::mentions(op.validate(x, y).message(), ": the operator was moved from"));
    CHECK_THROWS_AS(op.output_shape(x.shape()), Error);
    if constexpr (requires { op.algorithm(); }) CHECK_THROWS_AS(op.algorithm(), Error);
  };
  check_refuses(first);  // NOLINT(bugprone-use-after-move)
  first = std::move(second);
  check_refuses(second);  // NOLINT(bugprone-use-after-move)
  std::ranges::fill(output, -7.0F);
  first(backend, x, y);
  CHECK(output == expected);
}

template <class Backend>
void check_moved_operators() {
  Backend on;
  const std::vector<float> values{1, 2, 3, 4};
  const std::span<const float> pair(values.data(), 2);
  const Filter<F32> filter(values, Ohwi{.o = 2, .i = 2});
  check_moves(on, [&] { return Conv2d<F32, NHWC, Backend>(on, {}, filter); });
  check_moves(on, [&] { return DepthwiseConv2d<F32, NHWC, Backend>(on, {}, Filter<F32>(pair, Ohwi{.o = 2})); });
  check_moves(on, [&] { return TransposedConv2d<F32, NHWC, Backend>(on, {}, filter); });
  check_moves(on, [&] { return FullyConnected<F32, NHWC, Backend>(on, {}, filter); });
  check_moves(on, [&] { return BatchNorm<F32, NHWC, Backend>(on, {}, {.mean = pair, .variance = pair}); });
  check_moves(on, [&] { return InstanceNorm<F32, NHWC, Backend>(on, {}, pair, pair); });
  check_moves(on, [&] { return GroupNorm<F32, NHWC, Backend>(on, {}, pair, pair); });
  check_moves(on, [&] { return LayerNorm<F32, NHWC, Backend>(on, {}, pair, pair); });
}

TEST_CASE("An operator that was moved from refuses every use until it is assigned to") {
  check_moved_operators<Cpu>();
  check_moved_operators<Reference>();
}

TEST_CASE("A tensor that was moved from is empty") {
  Cpu cpu;
  Tensor<F32, NHWC, Cpu> first(cpu, {.c = 2});
  Tensor<F32, NHWC, Cpu> second(std::move(first));
  CHECK(first.view().empty());  // NOLINT(bugprone-use-after-move)
  CHECK_THROWS_AS(activate(cpu, {}, first, second), Error);
  CHECK_THROWS_AS(activate(cpu, {}, second, first), Error);
}

/// Results that lie on ties, or hang on a denormal number.
template <class Backend>
std::vector<int> delicate_results() {
  Backend backend;
  std::vector<int> results;
  std::array<std::int8_t, 4> bytes{};
  const auto y = [&](float scale) { return View<QASYMM8_SIGNED, NHWC>(bytes, {.c = 4}, {scale, 0}); };
  const auto keep = [&] { results.insert(results.end(), bytes.begin(), bytes.end()); };

  const std::array<float, 4> reals{0.05F, 0.25F, -0.35F, 1e-38F};
  for (const float scale : {0.1F, 1.5e-38F}) {
    for (const float real : reals) results.push_back(quantize<QASYMM8_SIGNED>(real, {scale, 0}));
    convert(backend, {}, View<const F32, NHWC>(reals, {.c = 4}), y(scale));
    keep();
  }

  // The product of two scales is denormal.
  const std::array<std::int8_t, 4> steps{-100, -3, 35, 120};
  const View<const QASYMM8_SIGNED, NHWC> x(steps, {.c = 4}, {1e-20F, 0});
  const Filter<QASYMM8_SIGNED> filter(steps, Ohwi{.o = 4}, x.quantization());
  const FullyConnected<QASYMM8_SIGNED, NHWC, Backend> layer(backend, {}, filter, {}, {x.quantization(), {2e-38F, 0}});
  layer(backend, x.slice(Axis::c, 3, 1), y(2e-38F));
  keep();
  activate(backend, {Activation::linear(1e-39F, 1e-38F)}, x, y(1.5e-38F));
  keep();
  const Shape<NHWC> resized = output_shape(ResizeParams{.scale = {0.7F, 1.1F}}, Shape<NHWC>{1, 640, 10, 1});
  results.insert(results.end(), {static_cast<int>(resized.h), static_cast<int>(resized.w)});
  CHECK_THROWS_AS(add(backend, {}, x, x.slice(Axis::c, 0, 2), y(1)), Error);
  return results;
}

TEST_CASE("The caller's floating-point mode changes no integer, and outlasts a call that throws") {
  const std::vector<int> expected = delicate_results<Reference>();
  for (const int rounding : {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
    for (const bool flush : {false, true}) {
      const test::CallersMode mode(rounding, flush);
      const int before = test::CallersMode::observed();
      CHECK(delicate_results<Cpu>() == expected);
      CHECK(delicate_results<Reference>() == expected);
      CHECK(test::CallersMode::observed() == before);
    }
  }
}

#if defined(__GLIBC__) && defined(__x86_64__)
TEST_CASE("A call sets off none of the caller's floating-point traps") {
  Cpu cpu;
  std::vector<float> values{0, 1};
  const View<F32, NHWC> x(values, {.c = 2});
  const test::CallersMode mode(FE_TONEAREST);
  std::feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  divide(cpu, {}, x, x, x);
  CHECK(values[1] == 1);
}
#endif

}  // namespace
