#include "lathe/reference/transposed_conv2d.hpp"

#include <algorithm>

#include "harness/any_arguments.hpp"
#include "harness/layer_case.hpp"

namespace lathe::test {
namespace {

LayerCase transposed(Case& t, const TransposedConv2dParams& params, const Layer& layer) {
  const Sizes& filter = layer.filter.shape;
  t.note(text("TransposedConv2d: ", WindowParams{{filter.h, filter.w}, params.stride, params.padding, params.dilation},
              ", groups ", params.groups, ", output padding ", params.output_padding, ", ", params.activation));
  return LayerCase::make<TransposedConv2d>(t, params, layer);
}

TEST_CASE("TransposedConv2d matches its definition", "[transposed_conv2d]") {
  random_cases(60, compute_types(), [](Case& t) {
    WindowParams window = t.window({1, 2, 2, 3, 3, 4, 4, 5});
    if (window.stride == 1 && t.chance(0.6)) window.stride = 2;
    TransposedConv2dParams params{window.stride, window.padding, window.dilation, t.chance(0.7) ? 1 : t.between(2, 4)};
    const bool depthwise = params.groups > 1 && t.chance(0.5);
    if (depthwise) params.groups = t.between(2, 40);
    if (t.chance(0.4)) {
      params.output_padding = {t.between(0, std::max(window.stride.h, window.dilation.h) - 1),
                               t.between(0, std::max(window.stride.w, window.dilation.w) - 1)};
    }
    const int64_t most = depthwise ? t.between(1, 2) : params.groups > 1 ? 12 : t.chance(0.15) ? 200 : 36;
    const Ohwi filter{params.groups * t.size(std::min<int64_t>(most, 70)), window.size.h, window.size.w, t.size(most)};
    const int64_t cost = filter.o * (filter.h * filter.w * (filter.i + 4) + 30 * window.stride.h * window.stride.w);
    Sizes input = t.shape(std::max<int64_t>(t.budget(200'000, 6'000'000) / cost, 1), t.large);
    (t.chance(0.5) ? input.w : input.h) *= input.c;
    input.c = params.groups * filter.i;
    // The padding must leave something.
    const Padding& cut = window.padding;
    input.h = std::max(input.h, detail::ceil_div(cut.top + cut.bottom + 1 - filter.h, window.stride.h) + 1);
    input.w = std::max(input.w, detail::ceil_div(cut.left + cut.right + 1 - filter.w, window.stride.w) + 1);

    const Data data = draw_layer_data(t);
    Layer layer = draw_layer(t, filter, data);
    if (t.chance(0.5)) layer.order = FilterOrder::iohw;
    layer.groups = params.groups;
    params.activation = t.activation(t.format.type, layer.quantization.output);
    transposed(t, params, layer).run_random(input, data, false, t.chance(0.12));
  });
}

TEST_CASE("TransposedConv2d makes a large output in several parts", "[transposed_conv2d]") {
  random_cases(1, {Type::f32}, [](Case& t) {
    const Layer layer = draw_layer(t, {48, 3, 2, 1}, Data::spread);
    const LayerCase op = transposed(t, {.stride = 2, .padding = {.top = 1, .left = 1}}, layer);
    op.run_random({1, 41, 20, 1}, Data::spread, false, false);
    op.run_random({5, 12, 12, 1}, Data::spread, false, false);
  });
  // Long rows, with phases that are wider than the input and have a row or a column to spare.
  random_cases(1, {Type::f32, Type::qasymm8}, [](Case& t) {
    const Layer layer = draw_layer(t, {44, 5, 5, 8}, Data::spread);
    transposed(t, {.stride = {4, 4}, .padding = {.top = 2}}, layer)
        .run_random({1, 9, 49, 8}, Data::spread, false, false);
  });
}

TEST_CASE("TransposedConv2d gives values worked out by hand", "[transposed_conv2d]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Layer layer = fixed_layer(t.format, {1, 1, 3, 1}, {1, 10, 20}, {5});
    const auto expect_row = [&](const TransposedConv2dParams& params, const Values& expected) {
      expect_values(transposed(t, params, layer).run(filled(t.format, {1, 1, 2, 1}, {1, 3})), expected);
    };
    expect_row({}, {6, 18, 55, 65});
    expect_row({.stride = {1, 2}}, {6, 15, 28, 35, 65});
    expect_row({.stride = {1, 2}, .padding = Padding::same()}, {6, 15, 28, 35});
    expect_row({.stride = {1, 2}, .padding = {.left = 1, .right = 1}, .output_padding = {0, 1}}, {15, 28, 35, 65});
    expect_row({.stride = {1, 4}, .output_padding = {0, 1}}, {6, 15, 25, 5, 8, 35, 65, 5});
    expect_row({.stride = {1, 2}, .padding = Padding::same(), .output_padding = {0, 1}}, {15, 28, 35, 65});
    expect_row({.stride = {1, 5}, .padding = Padding::same()}, {6, 15, 25, 5, 5, 8, 35, 65, 5, 5});
    expect_row({.stride = {1, 5}, .padding = Padding::same(), .output_padding = {0, 1}},
               {6, 15, 25, 5, 5, 8, 35, 65, 5});
    expect_row({.stride = {1, 5}, .padding = Padding::same(), .output_padding = {0, 4}},
               {15, 25, 5, 5, 8, 35, 65, 5, 5, 5});
    expect_row({.dilation = 2}, {6, 8, 15, 35, 25, 65});
    expect_row({.stride = {1, 2}, .dilation = 2}, {6, 5, 18, 5, 55, 5, 65});
    expect_row({.stride = {1, 2}, .activation = Activation::clamp(10, 30)}, {10, 15, 28, 30, 30});
  });
}

TEST_CASE("TransposedConv2d takes any bias, and dead channels", "[transposed_conv2d][cases]") {
  fixed_cases(quantized_types(), [](Case& t) {
    check_extreme_channels(t, {35, 3, 2, 16},
                           [&](const Layer& layer) { return transposed(t, {.stride = {2, 3}}, layer); });
  });
}

TEST_CASE("TransposedConv2d bounds a sum by the taps that one output meets", "[transposed_conv2d][cases]") {
  fixed_cases({Type::qasymm8}, [](Case& t) {
    // A tap adds 255 * 255 * 2^13, so four fit 32 bits.
    Layer layer = fixed_layer(t.format, {1, 4, 4, 1 << 13}, {255});
    layer.quantization.output.scale = 255 * 255 * 0x1p13F;
    expect_values(transposed(t, {.stride = 2, .padding = Padding::same()}, layer)
                      .run(filled(t.format, {1, 2, 2, 1 << 13}, {255})),
                  {1, 2, 2, 1, 2, 4, 4, 2, 2, 4, 4, 2, 1, 2, 2, 1});
    expect_error("TransposedConv2d: the sum of products of output channel 0 can reach 4261478400",
                 [&] { suite().pack(TransposedConv2dParams{.stride = 2, .dilation = {1, 2}}, layer); });
  });
}

TEST_CASE("TransposedConv2d does not drift on like terms", "[transposed_conv2d][cases]") {
  costly_cases(float_types(), [](Case& t) {
    check_like_terms(t, {3, 2, 2, 20'000}, {1, 2, 3, 20'000}, 20'000,
                     [&](const Layer& layer) { return transposed(t, {.stride = 2}, layer); });
  });
}

TEST_CASE("Iohw is the order of PyTorch's transposed filters", "[transposed_conv2d]") {
  // Two groups, each from two channels to three.
  const std::vector<float> weights{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  const Filter<F32> filter(weights, Iohw{4, 3, 1, 1, 2});
  CHECK(filter.shape().o == 6);
  CHECK(filter.shape().i == 2);
  CHECK(filter.weight(2, 0, 0, 1) == 6);
  CHECK(filter.weight(4, 0, 0, 0) == 8);
  expect_error("Filter: groups must divide the 4 input channels, got 3",
               [&] { Filter<F32>(weights, Iohw{4, 3, 1, 1, 3}); });
}

TEST_CASE("TransposedConv2d refuses bad arguments and writes nothing", "[transposed_conv2d]") {
  fixed_cases({Type::f32, Type::qasymm8}, [](Case& t) {
    const Layer layer = fixed_layer(t.format, {3, 2, 2, 1}, {1});
    const auto refuses = [&](std::string_view reason, const TransposedConv2dParams& params) {
      expect_error(reason, [&] { suite().pack(params, layer); });
    };
    refuses("TransposedConv2d: output_padding.w must be from 0 to 1, got 2", {.stride = 2, .output_padding = {0, 2}});
    refuses("groups must divide the filter's 3 output channels, got 2", {.groups = 2});
    refuses("stride must be from 1", {.stride = 0});

    const Array x(t.format, {1, 1, 1, 1});
    Array y(t.format, {1, 1, 1, 3});
    const auto refuses_call = [&](std::string_view reason, const TransposedConv2dParams& params, const Array& input) {
      t.expect_refusal(reason, suite().pack(params, layer).call, {in(input), out(y)});
    };
    refuses_call("the padding leaves an output of 0x0", {.padding = Padding::all(1)}, x);
    refuses_call("output must have the shape", {}, x);
    refuses_call("input must have 1 channels, got 2", {}, Array(t.format, {1, 1, 1, 2}));
    refuses_call("output has more than 2^46 elements", {.stride = 1 << 30}, Array(t.format, {1, 2, 2, 1}));
  });
}

TEST_CASE("TransposedConv2d with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const int64_t groups = t.test.pick({1, 1, 2});
    const WindowParams window = t.window(filter_window(t));
    const Ohwi filter{groups * t.test.between(1, 3), window.size.h, window.size.w, t.test.between(1, 3)};
    const Layer layer = any_layer(t, filter);
    const auto extra = [&](const char* name) { return t.number(name, t.test.chance(0.15) ? 1 : 0); };
    const TransposedConv2dParams params{window.stride,
                                        window.padding,
                                        window.dilation,
                                        t.number("groups", groups),
                                        {extra("output_padding.h"), extra("output_padding.w")},
                                        t.activation(t.test.floating())};
    const Sizes input{t.test.between(1, 2), t.test.between(1, 3), t.test.between(1, 3), groups * filter.i};
    run_layer<TransposedConv2d>(t, params, layer, input);
  });
}

}  // namespace
}  // namespace lathe::test
