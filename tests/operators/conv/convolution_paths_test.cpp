// Layers for which Cpu has kernels of their own, and which the operators' random cases seldom draw.
// This file is linked into the program for Cpu alone.
#include <limits>

#include "harness/layer_case.hpp"
#include "lathe/cpu/kernels/conv/small_groups.hpp"
#include "lathe/reference/conv2d.hpp"
#include "lathe/reference/depthwise_conv2d.hpp"

namespace lathe::test {
namespace {

std::string last_kernel() { return suite().devices.front().last_kernel(); }

Padding draw_sides(Case& t, int64_t most) {
  return {{}, t.between(0, most), t.between(0, most), t.between(0, most), t.between(0, most)};
}

TEST_CASE("Conv2d takes Winograd for dilated floats, and for 8 bits without changing a byte", "[conv2d]") {
  random_cases(24, compute_types(), [](Case& t) {
    WindowParams window{t.floating() && t.chance(0.2) ? 5 : 3, 1, Padding::same()};
    if (t.floating() || t.chance(0.4)) window.dilation = {t.between(1, 7), t.pick<int64_t>({1, 2, 3, 6, 9, 17})};
    if (t.chance(0.4)) window.padding = draw_sides(t, 2 * window.dilation.h);
    const Ohwi filter{t.between(32, 40), window.size.h, window.size.w, t.between(32, t.large ? 140 : 40)};
    const Data data = draw_layer_data(t);
    const Layer layer = draw_layer(t, filter, data);
    const Conv2dParams params{.padding = window.padding,
                              .dilation = window.dilation,
                              .activation = t.activation(t.format.type, layer.quantization.output),
                              .expected_size = t.pick({480, 2000})};
    t.note(text("Conv2d: ", window, ", ", params.activation));

    const int64_t pixels = t.budget(150, 900) + 8;
    Sizes output{.n = t.between(1, 2), .w = t.size(std::min<int64_t>(pixels / 2, 75)), .c = filter.i};
    output.h = t.size(std::min<int64_t>(pixels / output.n / output.w, 30));
    const LayerCase op = LayerCase::make<Conv2d>(t, params, layer);
    op.run_random(t.input_for(window, output), data, true, false);

    // These are faster still.
    const bool exempt = last_kernel() == "gemm vpdpbusd" || last_kernel() == "gemm sdot" ||
                        last_kernel() == "gemm smmla" || last_kernel().ends_with("mopa");
    if (op.packed().algorithm != Algorithm::winograd && !exempt) fail("expected Winograd, got " + last_kernel());
  });
}

TEST_CASE("Conv2d with small groups reads its patches where they lie", "[conv2d]") {
  random_cases(60, {Type::f32}, [](Case& t) {
    WindowParams window{{t.between(1, 4), t.between(2, 5)}, t.between(1, 2), draw_sides(t, 3)};
    if (window.stride == 1) window.dilation = {t.between(1, 3), t.between(1, 3)};
    const int64_t groups = t.between(2, t.large ? 14 : 5);
    const Ohwi filter{groups * t.pick<int64_t>({3, 8, 9, 12, 16, 16, 24, 29}), window.size.h, window.size.w,
                      t.pick<int64_t>({2, 3, 8, 16, 32})};
    const Data data = draw_layer_data(t);
    const Layer layer = draw_layer(t, filter, data);
    const Conv2dParams params{window.stride, window.padding, window.dilation, groups,
                              t.activation(t.format.type, layer.quantization.output)};
    t.note(text("Conv2d: ", window, ", groups ", groups, ", ", params.activation));
    const Sizes output{t.between(1, 2), t.size(t.large ? 9 : 4), t.size(t.large ? 12 : 7), groups * filter.i};
    LayerCase::make<Conv2d>(t, params, layer).run_random(t.input_for(window, output), data, true, true);
    if (t.format.order == Order::nhwc && detail::cpu::has_small_groups<F32, NHWC> && last_kernel() != "small groups")
      fail("got " + last_kernel());
  });
}

TEST_CASE("DepthwiseConv2d in 8 bits with a 3x3 window, any dilation and any zero point", "[depthwise_conv2d]") {
  random_cases(60, quantized_types(), [](Case& t) {
    WindowParams window{3, t.pick({1, 1, 2}), t.chance(0.5) ? Padding::same() : draw_sides(t, 5)};
    if (window.stride == 1) window.dilation = {t.between(1, 4), t.between(1, 4)};
    const Ohwi filter{t.between(8, t.large ? 200 : 70), 3, 3, 1};
    const Data data = draw_layer_data(t);
    const Layer layer = draw_layer(t, filter, data);
    const DepthwiseConv2dParams params{.stride = window.stride,
                                       .padding = window.padding,
                                       .dilation = window.dilation,
                                       .activation = t.activation(t.format.type, layer.quantization.output)};
    t.note(text("DepthwiseConv2d: ", window, ", ", params.activation));
    const Sizes output{t.between(1, 2), t.size(9), t.size(t.large ? 150 : 12), filter.o};
    LayerCase::make<DepthwiseConv2d>(t, params, layer).run_random(t.input_for(window, output), data, false, false);
  });
}

TEST_CASE("Conv2d in 8 bits is exact on both sides of the largest sum that Winograd can hold", "[conv2d]") {
  fixed_cases({Type::qasymm8}, [](Case& t) {
    for (const int64_t channels : {917, 918}) {  // 4 * 255 * 255 * 9 * 918 is just over 2^31.
      Layer layer = fixed_layer(t.format, {32, 3, 3, channels}, {255});
      layer.quantization.output.scale = 0x1p22F;
      const LayerCase op = LayerCase::make<Conv2d>(t, Conv2dParams{.expected_size = 56}, layer);
      expect_pixels(op.run(filled(t.format, {1, 3, 4, channels}, {255})), {128, 128});
    }
  });
}

TEST_CASE("Conv2d that expects one pixel is right at any size", "[conv2d]") {
  random_cases(20, compute_types(), [](Case& t) {
    const WindowParams window = t.window({1, 1, 3});
    const int64_t groups = t.pick({1, 1, 3});
    const Ohwi filter{groups * t.size(40), window.size.h, window.size.w, t.between(2, 50)};
    const Data data = draw_layer_data(t);
    const Conv2dParams params{window.stride, window.padding, window.dilation, groups, {}, Algorithm::direct, 1};
    t.note(text("Conv2d: ", window, ", groups ", groups));
    const Sizes output{t.between(1, 3), t.pick({1, 1, 2, 5}), t.pick({1, 1, 3, 11}), groups * filter.i};
    LayerCase::make<Conv2d>(t, params, draw_layer(t, filter, data))
        .run_random(t.input_for(window, output), data, true, t.chance(0.1));
  });
}

TEST_CASE("Conv2d reads the overlapping patches of a long row in pieces", "[conv2d]") {
  random_cases(30, float_types(), [](Case& t) {
    WindowParams window{{t.between(1, 7), t.between(2, 7)}, {t.between(1, 3), t.between(1, 2)}, draw_sides(t, 3)};
    window.dilation.h = t.pick({1, 1, 2});
    const Ohwi filter{t.between(5, 70), window.size.h, window.size.w, t.between(1, 3)};
    const Data data = draw_layer_data(t);
    const Conv2dParams params{window.stride, window.padding, window.dilation};
    t.note(text("Conv2d: ", window));
    const Sizes output{t.between(1, 2), t.between(1, 4), t.between(24, t.large ? 500 : 40), filter.i};
    LayerCase::make<Conv2d>(t, params, draw_layer(t, filter, data))
        .run_random(t.input_for(window, output), data, true, t.chance(0.2));
  });
}

TEST_CASE("Conv2d in 8 bits has long sums, whose rows and words may fill a matrix unit or not", "[conv2d]") {
  random_cases(30, quantized_types(), [](Case& t) {
    const WindowParams window{t.pick({1, 1, 2}), 1, Padding::same()};
    const int64_t channels = t.chance(0.5) ? 16 * t.between(4, 45) : t.between(64, 700);
    const Ohwi filter{t.between(4, t.large ? 100 : 40), window.size.h, window.size.w, channels / window.size.h};
    const Data data = draw_layer_data(t);
    t.note(text("Conv2d: ", window));
    const Sizes output{1, t.between(1, t.large ? 11 : 5), t.between(4, 11), filter.i};
    LayerCase::make<Conv2d>(t, Conv2dParams{.padding = window.padding}, draw_layer(t, filter, data))
        .run_random(t.input_for(window, output), data, true, false);
  });
}

void run_depthwise(Case& t, const WindowParams& window, const Sizes& output, const Activation& activation) {
  const DepthwiseConv2dParams params{window.stride, window.padding, window.dilation, t.pick({1, 1, 2}), activation};
  const Data data = draw_layer_data(t);
  const Layer layer = draw_layer(t, {output.c * params.multiplier, window.size.h, window.size.w, 1}, data);
  t.note(text("DepthwiseConv2d: ", window, ", multiplier ", params.multiplier, ", ", activation));
  LayerCase::make<DepthwiseConv2d>(t, params, layer)
      .run_random(t.input_for(window, output), data, false, t.chance(0.15));
}

TEST_CASE("DepthwiseConv2d 3x3 walks down planes with every edge", "[depthwise_conv2d]") {
  random_cases(80, float_types(), [](Case& t) {
    const WindowParams window{3, t.between(1, 2), draw_sides(t, 1)};
    const Sizes output{t.between(1, 2), t.large ? 70 : t.between(2, 12), t.between(17, t.large ? 300 : 50), t.size(4)};
    run_depthwise(t, window, output, t.pick({Activation::none(), Activation::clamp(-1, 2)}));
    if (t.format.order == Order::nchw && last_kernel() != "depthwise 3x3") fail("got " + last_kernel());
  });
}

TEST_CASE("DepthwiseConv2d 3x3 in 8 bits takes any channels, edges and strides", "[depthwise_conv2d]") {
  random_cases(60, quantized_types(), [](Case& t) {
    const WindowParams window{3, t.between(1, 2), draw_sides(t, 3)};
    const Sizes output{t.between(1, 2), t.size(7), t.size(t.large ? 70 : 12), t.between(8, t.chance(0.3) ? 300 : 100)};
    run_depthwise(t, window, output, t.pick({Activation::none(), Activation::relu()}));
  });
}

TEST_CASE("DepthwiseConv2d turns a tall window on a narrow image", "[depthwise_conv2d]") {
  random_cases(30, compute_types(), [](Case& t) {
    const WindowParams window{
        {t.between(2, 15), 1}, {t.between(1, 2), 1}, {.top = t.between(0, 7)}, {t.between(1, 2), 1}};
    run_depthwise(t, window, {t.between(1, 2), t.size(60), t.pick({1, 1, 3}), t.size(40)}, {});
  });
}

TEST_CASE("DepthwiseConv2d slides long windows in pieces", "[depthwise_conv2d]") {
  random_cases(30, compute_types(), [](Case& t) {
    const auto side = [&] { return t.pick<int64_t>({4, 6, 7, 8, 9, 10, 11, 13, 15}); };
    WindowParams window{{side(), side()}, t.between(1, 2), draw_sides(t, 5)};
    if (window.stride == 1) window.dilation = t.between(1, 2);
    run_depthwise(t, window, {1, t.size(17), t.size(20), t.between(9, 19)}, {});
    if (last_kernel() != "depthwise sliding") fail("got " + last_kernel());
  });
}

TEST_CASE("DepthwiseConv2d keeps an infinity under a tap that two pieces share", "[depthwise_conv2d]") {
  fixed_cases(float_types(), [](Case& t) {
    const double infinity = std::numeric_limits<double>::infinity();
    // Half of the second would be 0, or a denormal that some processors flush.
    for (const double weight : {1.0, t.format.type == Type::f16 ? 0x1p-24 : 0x1p-126}) {
      const Layer layer = fixed_layer(t.format, {16, 11, 11, 1}, {weight});
      const Array y = LayerCase::make<DepthwiseConv2d>(t, DepthwiseConv2dParams{}, layer)
                          .run(filled(t.format, {1, 11, 11, 16}, {infinity}));
      expect_pixels(y, {infinity});
    }
  });
}

TEST_CASE("DepthwiseConv2d joins pixels of a few channels, and cuts a lone line into pieces", "[depthwise_conv2d]") {
  random_cases(60, compute_types(), [](Case& t) {
    const bool line = t.chance(0.4);
    const WindowParams window{
        {line ? 1 : t.between(1, 5), t.between(1, 7)}, 1, line ? Padding::same() : draw_sides(t, 4), t.pick({1, 1, 2})};
    const Sizes output{t.between(1, 2), line ? 1 : t.size(14), t.size(t.large ? 1200 : 90), t.pick({1, 2, 3, 3, 4, 8})};
    run_depthwise(t, window, output, t.pick({Activation::none(), Activation::relu()}));
  });
}

TEST_CASE("Conv2d with tiny groups of floats slides as a depthwise layer does", "[conv2d]") {
  random_cases(40, float_types(), [](Case& t) {
    const WindowParams window{
        {t.between(1, 4), t.between(1, 5)}, t.between(1, 2), draw_sides(t, 3), {1, t.between(1, 2)}};
    const int64_t groups = t.between(2, 12);
    const Ohwi filter{groups * t.between(1, 2), window.size.h, window.size.w, t.between(2, 8)};
    const Data data = draw_layer_data(t);
    t.note(text("Conv2d: ", window, ", groups ", groups));
    const Sizes output{t.between(1, 2), t.size(20), t.size(20), groups * filter.i};
    LayerCase::make<Conv2d>(t, Conv2dParams{window.stride, window.padding, window.dilation, groups},
                            draw_layer(t, filter, data))
        .run_random(t.input_for(window, output), data, true, t.chance(0.2));
    if (t.format.order == Order::nhwc && !last_kernel().starts_with("depthwise")) fail("got " + last_kernel());
  });
}

}  // namespace
}  // namespace lathe::test
