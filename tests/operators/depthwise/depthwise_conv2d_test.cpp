#include "lathe/reference/depthwise_conv2d.hpp"

#include "harness/activations.hpp"
#include "harness/any_arguments.hpp"
#include "harness/layer_case.hpp"

namespace lathe::test {
namespace {

LayerCase depthwise(Case& t, const DepthwiseConv2dParams& params, const Layer& layer) {
  const Sizes& filter = layer.filter.shape;
  t.note(text("DepthwiseConv2d: ", WindowParams{{filter.h, filter.w}, params.stride, params.padding, params.dilation},
              ", multiplier ", params.multiplier, ", ", params.activation));
  return LayerCase::make<DepthwiseConv2d>(t, params, layer);
}

TEST_CASE("DepthwiseConv2d matches its definition", "[depthwise_conv2d]") {
  random_cases(160, compute_types(), [](Case& t) {
    const WindowParams window = t.window({3, 3, 3, 3, 5, 5, 7});
    const int64_t multiplier = t.chance(0.75) ? 1 : t.pick<int64_t>({2, 2, 3, 4, 8, 17});
    const int64_t cost = multiplier * (window.size.h * window.size.w + 10);
    Sizes output = t.draw_shape(200'000 / cost, 2'500'000 / cost);
    const Data data = draw_layer_data(t);
    const Layer layer = draw_layer(t, {output.c * multiplier, window.size.h, window.size.w, 1}, data);
    const Activation activation = draw_fused(t, layer.quantization.output);

    const LayerCase op = depthwise(t, {window.stride, window.padding, window.dilation, multiplier, activation}, layer);
    const Sizes input = t.input_for(window, output);
    op.run_random(input, data, true, t.chance(0.12));
    if (t.chance(0.75)) return;
    output = {t.between(1, 2), t.between(1, 3), t.between(1, 3), output.c};
    op.run_random(t.input_for(window, output), data, true, false);
  });
}

TEST_CASE("DepthwiseConv2d applies a function after the bias and the residual", "[depthwise_conv2d]") {
  fixed_cases({Type::f16}, [](Case& t) {
    const Layer layer = fixed_layer(t.format, {repeats, 1, 2, 1}, {1, -2}, Values(repeats, 0.5));
    const Array residual = image(t.format, 1, {-1, 3});
    const LayerCase op = depthwise(t, {.activation = Activation::leaky_relu(0.25F)}, layer);
    expect_pixels(op.run(image(t.format, 1, {1, 2, -1}), &residual), {-0.875, 7.5});
  });
}

TEST_CASE("DepthwiseConv2d with F16 sums keeps their own bound", "[depthwise_conv2d]") {
  random_cases(60, {Type::f16}, [](Case& t) {
    const WindowParams window = t.window({3, 3, 5, 7});
    const Sizes output = t.draw_shape(5'000, 50'000);
    const DepthwiseConv2dParams params{window.stride,     window.padding, window.dilation, t.pick({1, 1, 2}), {},
                                       Accumulation::half};
    const Layer layer = draw_layer(t, {output.c * params.multiplier, window.size.h, window.size.w, 1}, Data::spread);
    depthwise(t, params, layer).run_random(t.input_for(window, output), Data::spread, true, t.chance(0.2));
  });
}

TEST_CASE("DepthwiseConv2d: multiplier and dilation", "[depthwise_conv2d][cases]") {
  fixed_cases(compute_types(), [](Case& t) {
    // The two channels, and then ten copies of the pair. The zero points make room for negative values.
    for (const int64_t pairs : {1, 10}) {
      const double zero = t.quantized() ? 5 : 0;
      Layer layer = fixed_layer(t.format, {4 * pairs, 1, 2, 1}, {1, 1, 1, -1, 2, 0, 0, 3});
      if (t.quantized()) {
        layer.filter = filled({t.format.type}, layer.filter.shape, {6, 6, 6, 4, 7, 5, 5, 8}, {1, 5});
        layer.quantization.output.zero_point = 5;
      }
      Array x(t.format, {1, 1, 3, 2 * pairs});
      detail::for_each_position(
          x.shape, [&](const Position& p) { x.set(p, static_cast<double>((p.w + 1) * (p.c % 2 == 0 ? 1 : 10))); });
      expect_equal(depthwise(t, {.dilation = 2, .multiplier = 2}, layer).run(x),
                   filled(t.format, {1, 1, 1, 4 * pairs}, {4 + zero, -2 + zero, 20 + zero, 90 + zero}));
    }
  });
}

TEST_CASE("DepthwiseConv2d: SAME padding", "[depthwise_conv2d][cases]") {
  fixed_cases(float_types(), [](Case& t) {
    const Layer layer = fixed_layer(t.format, {repeats, 1, 3, 1}, {1, 10, 100});
    const Array x = image(t.format, 1, sequence(1, 6));
    expect_pixels(depthwise(t, {.stride = 2, .padding = Padding::same()}, layer).run(x), {321, 543, 65});
    expect_pixels(depthwise(t, {.padding = Padding::same(), .dilation = 2}, layer).run(x),
                  {310, 420, 531, 642, 53, 64});
  });
}

TEST_CASE("DepthwiseConv2d: tails, and rows past 2^31", "[depthwise_conv2d][cases]") {
  fixed_cases(compute_types(), [](Case& t) {
    const LayerCase op = depthwise(t, {}, fixed_layer(t.format, {repeats, 1, 3, 1}, {1}));
    expect_pixels(op.run(image(t.format, 1, sequence(1, 19))), sequence(6, 54, 3));
    Array y = image(t.format, 1, {0});
    t.expect_refusal("DepthwiseConv2d: the window covers 1x3 cells", op.packed().call,
                     {in(image(t.format, 1, {1, 2})), out(y)});
    t.placement = Placement::far;
    expect_pixels(op.run(image(t.format, 3, sequence(1, 9))), {6, 15, 24});
  });
}

TEST_CASE("DepthwiseConv2d: saturation and a multiplier above 1", "[depthwise_conv2d][cases]") {
  fixed_cases({Type::qasymm8}, [](Case& t) {
    Layer layer = fixed_layer(t.format, {repeats, 2, 2, 1}, {120});
    layer.quantization.output.scale = 1000;
    expect_pixels(depthwise(t, {}, layer).run(image(t.format, 2, {250, 250, 250, 250})), {120});

    layer = fixed_layer(t.format, {repeats, 1, 1, 1}, {1});
    layer.quantization = {{3, 40}, {1, 100}};
    expect_pixels(depthwise(t, {}, layer).run(image(t.format, 1, {0, 33, 47, 100}, {3, 40})), {0, 79, 121, 255});
  });
}

TEST_CASE("DepthwiseConv2d does not drift on like terms", "[depthwise_conv2d][cases]") {
  costly_cases(float_types(), [](Case& t) {
    const PackLayer pack = [&](const Layer& layer) { return depthwise(t, {}, layer); };
    check_like_terms(t, {repeats, 51, 51, 1}, {1, 52, 53, repeats}, 2601, pack);
    check_like_terms(t, {4, 1, 20'000, 1}, {1, 1, 20'002, 4}, 20'000, pack);
  });
}

TEST_CASE("DepthwiseConv2d takes any bias, and dead channels", "[depthwise_conv2d][cases]") {
  fixed_cases(quantized_types(), [](Case& t) {
    check_extreme_channels(t, {35, 3, 3, 1},
                           [&](const Layer& layer) { return depthwise(t, {.padding = Padding::same()}, layer); });
  });
}

TEST_CASE("DepthwiseConv2d with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const Sizes input = t.image();
    const int64_t multiplier = t.test.pick({1, 1, 2, 3});
    const WindowParams window = t.window(filter_window(t));
    const Layer layer = any_layer(t, {input.c * multiplier, window.size.h, window.size.w, t.wild() ? 2 : 1});
    const DepthwiseConv2dParams params{window.stride,
                                       window.padding,
                                       window.dilation,
                                       t.number("multiplier", multiplier),
                                       t.activation(t.test.floating()),
                                       any_accumulation(t)};
    run_layer<DepthwiseConv2d>(t, params, layer, input);
  });
}

}  // namespace
}  // namespace lathe::test
