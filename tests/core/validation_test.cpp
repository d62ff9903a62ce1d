// What ops/ decides before any back end is involved: output shapes, refusals and empty calls.
#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "core/refusal.hpp"
#include "harness/random.hpp"
#include "instances/reference.hpp"

namespace lathe::test {
namespace {

using FloatTensor = Descriptor<F32, NHWC>;
using Conv = Conv2d<F32, NHWC, Reference>;

/// Slides a window until it leaves the padded input. Returns 0 where a pool must be refused.
int64_t count_windows(int64_t input, const Pool2dParams& params) {
  const int64_t last = input + params.padding.right - 1;
  const int64_t reach = (params.window.w - 1) * params.dilation.w;
  int64_t count = 0;
  for (int64_t first = -params.padding.left;; first += params.stride.w, ++count) {
    const bool fits = first + reach <= last;
    const bool overhangs = params.ceil_mode && first - params.stride.w + reach < last;
    if (!fits && !overhangs) return count;
    const bool is_last = first + reach >= last;
    if (params.ceil_mode && is_last && first >= input) return count;
    bool real = false;
    for (int64_t cell = first; cell <= first + reach; cell += params.dilation.w) real |= cell >= 0 && cell < input;
    if (!real) return 0;
  }
}

TEST_CASE("A pool's output size agrees with sliding the window") {
  Random random(1);
  for (int round = 0; round < 3000; ++round) {
    const int64_t input = random.between(1, 9);
    const Pool2dParams params{.window = {1, random.between(1, 4)},
                              .stride = {1, random.between(1, 4)},
                              .padding = {.left = random.between(0, 3), .right = random.between(0, 3)},
                              .dilation = {1, random.between(1, 3)},
                              .ceil_mode = random.chance(0.5)};
    CAPTURE(input, params.window.w, params.stride.w, params.padding.left, params.padding.right, params.dilation.w,
            params.ceil_mode);
    int64_t outputs = 0;
    refusal([&] { outputs = output_shape(params, Shape<NHWC>{.w = input}).w; });
    REQUIRE(outputs == count_windows(input, params));
  }
}

TEST_CASE("Output shapes") {
  const Shape<NCHW> input{2, 3, 9, 10};
  CHECK(output_shape(Pool2dParams{.window = 3, .stride = 2, .padding = Padding::same()}, input) ==
        Shape<NCHW>{2, 3, 5, 5});
  CHECK(output_shape(Pool2dParams{.global = true}, input) == Shape<NCHW>{2, 3, 1, 1});
  CHECK(output_shape(ReduceParams{.axes = Axis::n | Axis::w}, input) == Shape<NCHW>{1, 3, 9, 1});
  CHECK(output_shape(ArgReduceParams{}, input) == Shape<NCHW>{2, 1, 9, 10});
  CHECK(output_shape(ElementwiseParams{}, Shape<NCHW>{.c = 3}, Shape<NCHW>{.w = 4}) == Shape<NCHW>{1, 3, 1, 4});
  CHECK(output_shape(Im2colParams{.window = 2, .bias = true}, input) == Shape<NHWC>{1, 2, 72, 13});
  CHECK(output_shape(DepthwiseIm2colParams{.window = 2, .multiplier = 2}, input) == Shape<NHWC>{2, 6, 72, 4});
}

TEST_CASE("output_shape refuses what no call would accept") {
  const Shape<NCHW> input{2, 3, 9, 10};
  const auto why = [&](const auto& params) { return refusal([&] { return output_shape(params, input); }); };
  CHECK(why(SoftmaxParams{.beta = 0}) == "softmax: beta must be positive and finite, got 0");
  CHECK(why(L2NormParams{.axes = {}}) == "l2_norm: axes must name at least one axis");
  CHECK(why(ReduceParams{.axes = Axis::h | static_cast<Axis>(7)}) == "reduce: axes has an unknown value");
  CHECK(refusal([] { return output_shape(ActivateParams{}, Shape<NCHW>{.c = -1}); }) ==
        "activate: input has a negative size: {n 1, c -1, h 1, w 1}");

  Reference backend;
  const std::array<float, 2> gamma{};
  const InstanceNorm<F32, NCHW, Reference> norm(backend, {}, gamma);
  CHECK(refusal([&] { return norm.output_shape(input); }) == "InstanceNorm: input must have 2 channels, got 3");
}

TEST_CASE("A pool of a billion windows has a shape") {
  constexpr int64_t taps = 1 << 30;
  const Pool2dParams params{
      .window = {1, taps}, .stride = 2, .padding = {.left = 2 * taps - 2, .right = 2 * taps - 2}, .dilation = 2};
  CHECK(output_shape(params, Shape<NHWC>{}) == Shape<NHWC>{.w = taps});
}

TEST_CASE("validate gives the message that the call throws, from descriptors alone") {
  Reference backend;
  const Tensor<F32, NHWC, Reference> x(backend, {1, 4, 4, 3});
  Tensor<F32, NHWC, Reference> y(backend, {1, 3, 2, 3});
  const Pool2dParams params{.window = 2};
  const Validation verdict = validate(params, FloatTensor{x.shape()}, FloatTensor{y.shape()});
  CHECK_FALSE(verdict.ok());
  CHECK(verdict.message() == "pool2d: output must have the shape {n 1, h 3, w 3, c 3}, got {n 1, h 3, w 2, c 3}");
  CHECK(refusal([&] { pool2d(backend, params, x, y); }) == verdict.message());
  CHECK(validate(Pool2dParams{.window = {2, 3}}, x, y).ok());
}

TEST_CASE("A convolution's parameters are implemented or refused") {
  const std::array<float, 36> weights{};
  const Filter<F32> filter(weights, Ohwi{2, 3, 3, 2});
  const auto why = [&](const Conv2dParams& params) { return Conv::validate(params, filter).message(); };
  CHECK(why({}).empty());
  CHECK(why({.stride = {1, 0}}) == "Conv2d: stride must be from 1 to 2147483647, got 1x0");
  CHECK(mentions(why({.padding = {.left = -1}}), "padding.left must be from 0"));
  CHECK(mentions(why({.padding = {Padding::Mode::same, 1}}), "either same() or given by sides"));
  CHECK(mentions(why({.dilation = int64_t{1} << 40}), "dilation must be from 1"));
  CHECK(mentions(why({.groups = 0}), "groups must be from 1"));
  CHECK(mentions(why({.groups = 3}), "groups must divide the filter's 2 output channels, got 3"));
  CHECK(mentions(why({.activation = Activation::clamp(std::nanf(""), 1)}), "activation needs lower <= upper"));
  CHECK(mentions(why({.stride = 2, .algorithm = Algorithm::winograd}), "algorithm winograd needs"));
  CHECK(mentions(why({.algorithm = static_cast<Algorithm>(9)}), "algorithm has the unknown value 9"));
  CHECK(mentions(why({.expected_size = -1}), "expected_size must be from 1"));
  CHECK(mentions(Conv::validate({}, filter, weights).message(), "bias must have 0 or 2 elements, got 36"));
  CHECK(
      mentions(Conv::validate({}, filter, {}, {.input = {1, 0}}).message(), "input is F32 and takes no quantisation"));

  const std::array huge{1e5F};
  CHECK(Conv::validate({}, Filter<F32>(huge, Ohwi{})).ok());
  CHECK(Conv2d<F16, NHWC, Reference>::validate({}, Filter<F32>(huge, Ohwi{})).message() ==
        "Conv2d: the filter must be finite in F16");

  Reference backend;
  CHECK(refusal([&] { return Conv(backend, {.groups = 3}, filter); }) == why({.groups = 3}));

  using Depthwise = DepthwiseConv2d<F32, NHWC, Reference>;
  CHECK(mentions(Depthwise::validate({}, filter).message(), "the filter must have i = 1"));
  CHECK(mentions(Depthwise::validate({.multiplier = 3}, Filter<F32>(weights, Hwio{3, 3, 1, 4})).message(),
                 "multiplier must divide"));
}

TEST_CASE("Sizes that would overflow are refused") {
  constexpr int64_t most = 2147483647;
  const FloatTensor image{{1, 4, 4, 1}};
  CHECK(
      mentions(validate(Pool2dParams{.window = most, .padding = Padding::all(most)}, image, image).message(), "2^46"));
  CHECK(mentions(validate(Im2colParams{.padding = Padding::all(most)}, image, image).message(), "2^46"));
  CHECK(mentions(
      validate(Elementwise::add, ElementwiseParams{}, FloatTensor{{.h = most}}, FloatTensor{{.w = most}}, image)
          .message(),
      "2^46"));
  CHECK(mentions(validate(ArgReduceParams{}, FloatTensor{{.c = most + 1}}, Descriptor<S32, NHWC>{}).message(),
                 "the size of the reduced axis must be from 1 to 2147483647"));
  const Descriptor<QASYMM8, NHWC> long_row{{.c = (1 << 22) + 1}, {0x1p-8F, 0}};
  CHECK(mentions(validate(SoftmaxParams{}, long_row, long_row).message(), "the size of the axis"));
}

TEST_CASE("An input may repeat its elements, and an output may not") {
  std::array<float, 2> pair{1, 2};
  std::array<float, 6> sums{};
  const View<F32, NHWC> repeated(pair, {1, 1, 3, 2}, {.w = 0});
  const View<F32, NHWC> y(sums, {1, 1, 3, 2});
  Reference backend;
  add(backend, {}, repeated, repeated, y);
  CHECK(sums == std::array<float, 6>{2, 4, 2, 4, 2, 4});
  CHECK(mentions(refusal([&] { add(backend, {}, y, y, repeated); }), "add: output overlaps itself"));
  CHECK(mentions(refusal([&] { add(backend, {}, y, y.slice(Axis::w, 0, 1), y); }),
                 "output must be the same view as b or not overlap it"));
}

TEST_CASE("An empty batch is accepted, and an empty window or sum is not") {
  Reference backend;
  const View<F32, NHWC> none(static_cast<float*>(nullptr), {0, 2, 2, 1});
  const std::array one{1.0F};
  CHECK_NOTHROW(Conv(backend, {}, Filter<F32>(one, Ohwi{}))(backend, none, none));
  CHECK_NOTHROW(InstanceNorm<F32, NHWC, Reference>(backend, {})(backend, none, none));
  CHECK_NOTHROW(pool2d(backend, {}, none, none));
  CHECK_NOTHROW(reduce(backend, {.axes = Axis::c}, none, none));
  CHECK_NOTHROW(add(backend, {}, none, none, none));
  CHECK_NOTHROW(softmax(backend, {}, none, none));
  CHECK_NOTHROW(convert(backend, none, none));
  CHECK_NOTHROW(fill_border(backend, {.widths = Padding::all(1)}, none));
  CHECK(mentions(validate(ReduceParams{.axes = Axis::n}, none, FloatTensor{{1, 2, 2, 1}}).message(), "empty along"));
  CHECK(mentions(validate(Pool2dParams{}, FloatTensor{{.h = 0}}, FloatTensor{{.h = 0}}).message(),
                 "at least 1x1, got 0x1"));
}

}  // namespace
}  // namespace lathe::test
