#include "lathe/reference/conv2d.hpp"

#include <algorithm>

#include "harness/activations.hpp"
#include "harness/any_arguments.hpp"
#include "harness/layer_case.hpp"

namespace lathe::test {
namespace {

LayerCase conv(Case& t, const Conv2dParams& params, const Layer& layer) {
  const Sizes& filter = layer.filter.shape;
  t.note(text("Conv2d: ", WindowParams{{filter.h, filter.w}, params.stride, params.padding, params.dilation},
              ", groups ", params.groups, ", ", params.activation, ", algorithm ", static_cast<int>(params.algorithm),
              ", expected size ", params.expected_size));
  return LayerCase::make<Conv2d>(t, params, layer);
}

/// A layer that applies one row of taps to each of `repeats` channels.
Layer diagonal(Format format, const Values& taps) {
  Layer layer = fixed_layer(format, {repeats, 1, std::ssize(taps), repeats}, {0});
  for (int64_t c = 0; c < repeats; ++c) {
    for (std::size_t k = 0; k < taps.size(); ++k) layer.filter.set({c, 0, static_cast<int64_t>(k), c}, taps[k]);
  }
  return layer;
}

/// The channels that one group reads and makes: stems, heads, and depths past the blocks of a GEMM.
Ohwi draw_filter(Case& t, const Size2d& window, int64_t groups) {
  const int64_t taps = window.h * window.w;
  Ohwi filter{t.size(groups > 1 ? 34 : 100), window.h, window.w, t.size(taps > 9 || groups > 1 ? 20 : 70)};
  if (t.large) filter = {t.between(20, 300 / groups + 20), window.h, window.w, t.between(8, 1200 / taps / groups + 8)};
  if (t.chance(0.12)) {
    filter.i = t.between(1, 4);
  } else if (t.chance(0.1) && groups == 1) {
    filter.i = t.pick<int64_t>({256, 512, 1024, 2048, 2304}) / taps + t.between(0, 3);
    if (!t.large) filter.o = t.size(40);
  }
  if (t.chance(0.1)) filter.o = t.between(1, 4);
  if (t.large && taps <= 9 && filter.i * taps < 1300 && t.chance(0.25)) filter.o = t.between(513, 1100) / groups;
  filter.o *= groups;
  return filter;
}

Sizes draw_input(Case& t, const WindowParams& window, const Ohwi& filter, int64_t groups) {
  // An output costs the harness about as much as 40 products.
  const int64_t cost = filter.o * (filter.h * filter.w * filter.i + 40) + 10 * filter.i * groups;
  const int64_t pixels = std::max<int64_t>(t.budget(1'200'000, 30'000'000) / cost, 15);
  Sizes output{.n = t.chance(0.7) ? 1 : t.between(2, 3), .c = filter.i * groups};
  output.w = t.size(std::min<int64_t>(pixels / output.n, t.pick({36, 36, 36, 140, 1100})));
  const int64_t rows = pixels / output.n / output.w;
  output.h = t.large ? rows : t.size(std::min<int64_t>(rows, 30));
  return t.input_for(window, output);
}

TEST_CASE("Conv2d matches its definition", "[conv2d]") {
  random_cases(160, compute_types(), [](Case& t) {
    const WindowParams window = t.window({1, 1, 1, 3, 3, 3, 5, 7});
    Conv2dParams params{window.stride, window.padding, window.dilation, t.chance(0.8) ? 1 : t.between(2, 5)};
    Ohwi filter = draw_filter(t, window.size, params.groups);
    if (t.chance(0.05)) {  // Depthwise, spelt with groups.
      params.groups = t.size(40);
      filter = {params.groups * t.between(1, 3), filter.h, filter.w, 1};
    }
    const Data data = draw_layer_data(t);
    const Layer layer = draw_layer(t, filter, data);
    const Sizes input = draw_input(t, window, filter, params.groups);
    const bool nonfinite = t.chance(0.12);
    params.activation = draw_fused(t, layer.quantization.output);
    // Winograd's bound on the norm is for the sum, and a function may be steep.
    if (!params.activation.is_clamp() || t.chance(0.3)) params.algorithm = Algorithm::direct;
    if (t.chance(0.4)) params.expected_size = t.chance(0.6) ? Size2d{input.h, input.w} : t.size(120);

    const LayerCase op = conv(t, params, layer);
    if (params.algorithm == Algorithm::direct && op.packed().algorithm != Algorithm::direct) fail("not direct");
    op.run_random(input, data, true, nonfinite);
    if (!t.large && t.chance(0.25)) op.run_random(draw_input(t, window, filter, params.groups), data, true, false);
  });
}

TEST_CASE("Conv2d to a few channels, as at the head of a network", "[conv2d]") {
  random_cases(30, compute_types(), [](Case& t) {
    WindowParams window = t.window({2, 3, 3, 5, 9});
    window.stride.w = window.dilation.w = 1;
    const Ohwi filter{t.between(1, 4), window.size.h, window.size.w, t.chance(0.2) ? t.between(100, 300) : t.size(40)};
    const Data data = draw_layer_data(t);
    const Layer layer = draw_layer(t, filter, data);
    const Conv2dParams params{
        window.stride,     window.padding,   window.dilation, 1, draw_fused(t, layer.quantization.output),
        Algorithm::direct, t.pick({0, 0, 1})};
    conv(t, params, layer).run_random(draw_input(t, window, filter, 1), data, true, t.chance(0.1));
  });
}

TEST_CASE("Conv2d by Winograd's algorithm is close to its definition", "[conv2d]") {
  random_cases(40, float_types(), [](Case& t) {
    WindowParams window{t.pick({3, 3, 5}), 1, t.pick({Padding{}, Padding::same(), Padding::all(1)})};
    if (t.chance(0.25)) window.padding = {{}, t.between(0, 3), t.between(0, 3), t.between(0, 3), t.between(0, 3)};
    const Ohwi filter = draw_filter(t, window.size, 1);
    const Data data = draw_layer_data(t);
    Sizes input = draw_input(t, window, filter, 1);
    input.n = std::max<int64_t>(input.n, 16 / filter.o);  // The bound is on the norm of many outputs.
    const Conv2dParams params{.padding = window.padding,
                              .activation = t.activation(t.format.type, {}),
                              .algorithm = Algorithm::winograd,
                              .expected_size = t.pick<Size2d>({0, 7, 56, {input.h, input.w}})};
    const Layer layer = draw_layer(t, filter, data);
    if (window.size == 5 && !suite().on_host) {
      // A device may lack this size, but then it must say so.
      try {
        suite().pack(params, layer);
      } catch (const Error& error) {
        if (std::string_view(error.what()).find("winograd") != std::string_view::npos) return;
      }
    }
    conv(t, params, layer).run_random(input, data, true, false);
  });
}

TEST_CASE("Conv2d fuses any activation in floats, and a clamp alone in 8 bits", "[conv2d]") {
  random_cases(10, float_types(), [](Case& t) {
    const Layer layer = draw_layer(t, {20, 3, 3, 16}, Data::spread);
    const Sizes input{1, t.between(3, 9), t.between(5, 20), 16};
    const auto check = [&](const Activation& activation, Algorithm algorithm) {
      conv(t, {.activation = activation, .algorithm = algorithm}, layer).run_random(input, Data::spread, true, false);
    };
    t.placement = suite().on_host ? Placement::any : Placement::dense;
    check(draw_function(t), Algorithm::direct);
    check(t.pick({Activation::hard_swish(), Activation::tanh(), Activation::abs()}), Algorithm::winograd);
  });
  fixed_cases(quantized_types(), [](Case& t) {
    expect_error("Conv2d: in " + std::string(info(t.format.type).name) + " the activation must be a clamp, got elu",
                 [&] { conv(t, {.activation = Activation::elu()}, diagonal(t.format, {1})); });
  });
}

TEST_CASE("Conv2d with F16 sums keeps their own bound", "[conv2d]") {
  random_cases(60, {Type::f16}, [](Case& t) {
    const WindowParams window = t.window({1, 1, 3, 3, 5});
    const Ohwi filter = draw_filter(t, window.size, 1);
    const Conv2dParams params{.stride = window.stride,
                              .padding = window.padding,
                              .dilation = window.dilation,
                              .algorithm = Algorithm::direct,
                              .accumulation = Accumulation::half};
    conv(t, params, draw_layer(t, filter, Data::spread))
        .run_random(draw_input(t, window, filter, 1), Data::spread, true, t.chance(0.2));
  });
}

TEST_CASE("Conv2d with F16 sums by Winograd's algorithm, chosen or asked for", "[conv2d]") {
  random_cases(40, {Type::f16}, [](Case& t) {
    WindowParams window{t.pick({3, 3, 5}), 1, t.pick({Padding{}, Padding::same()})};
    const bool asked = window.size == 3 && t.chance(0.4);
    if (!asked && t.chance(0.3)) window.dilation = t.between(2, 3);
    const Ohwi filter{t.between(32, 70), window.size.h, window.size.w, t.between(asked ? 1 : 32, t.large ? 200 : 70)};
    const Conv2dParams params{.padding = window.padding,
                              .dilation = window.dilation,
                              .algorithm = asked ? Algorithm::winograd : Algorithm::automatic,
                              .expected_size = t.pick({7, 200, 200}),
                              .accumulation = Accumulation::half};
    conv(t, params, draw_layer(t, filter, Data::spread))
        .run_random(draw_input(t, window, filter, 1), Data::spread, true, !asked && t.chance(0.2));
  });
}

TEST_CASE("Conv2d with F16 sums keeps each window's trouble to itself", "[conv2d][cases]") {
  costly_cases({Type::f16}, [](Case& t) {
    const Conv2dParams params{.padding = Padding::same(), .expected_size = 56, .accumulation = Accumulation::half};
    check_own_windows(t, 35, [&](const Layer& layer) { return conv(t, params, layer); });

    // One channel alone, so that no error averages out: peaks that the guard just lets pass, values whose transform
    // overflows, and denormals.
    const LayerCase op = conv(t, params, draw_layer(t, {32, 3, 3, 32}, Data::spread));
    for (const double size : {1.0, 1500.0, 1e-6}) {
      Array x = filled(t.format, {1, 12, 12, 32}, {0});
      for (int64_t i = 0; i < 144; ++i)
        x.set({0, i / 12, i % 12, 5}, size * (t.chance(0.03) ? t.real(-25, 25) : t.pick({-1, 1}) * t.real(0.9, 1)));
      op.run(x);
    }
  });
}

TEST_CASE("Conv2d gives values worked out by hand", "[conv2d]") {
  fixed_cases(compute_types(), [](Case& t) {
    // No flip, and the channels are the filter's innermost axis.
    const Array x = filled(t.format, {1, 2, 3, 2}, {1, 0, 2, 1, 3, 0, 4, 1, 5, 0, 6, 1});
    Layer layer = fixed_layer(t.format, {2, 2, 2, 2}, {1, 0, 2, 0, 3, 0, 4, 0, 0, 10, 0, 20, 0, 30, 0, 40}, {1, 2});
    for (const FilterOrder order : {FilterOrder::ohwi, FilterOrder::oihw, FilterOrder::hwio}) {
      layer.order = order;
      expect_values(conv(t, {}, layer).run(x), {38, 52, 48, 52});
    }
    expect_values(
        conv(t, {.stride = 2, .padding = {.top = 1, .left = 1}}, layer).run(filled(t.format, {1, 1, 1, 2}, {3, 1})),
        {13, 42});
    expect_values(conv(t, {.activation = Activation::clamp(40, 50)}, layer).run(x), {40, 50, 48, 50});

    const Layer grouped = fixed_layer(t.format, {4, 1, 1, 2}, {1, 0, 0, 1, 1, 1, 2, 3});
    expect_values(conv(t, {.groups = 2}, grouped).run(filled(t.format, {1, 1, 1, 4}, {1, 2, 10, 20})), {1, 2, 30, 80});
  });
}

TEST_CASE("Conv2d adds its residual before the activation", "[conv2d]") {
  fixed_cases(float_types(), [](Case& t) {
    const LayerCase op = conv(t, {.activation = Activation::relu6()}, diagonal(t.format, {2}));
    const Array residual = image(t.format, 1, {5, -5, -3, nan});
    for (const bool in_place : {false, true}) {
      expect_pixels(op.run(image(t.format, 1, {-2, 4, 1, 1}), &residual, in_place), {1, 3, 0, nan});
    }
  });
}

TEST_CASE("Conv2d in F16 rounds its filter first, and its sum once", "[conv2d]") {
  fixed_cases({Type::f16}, [](Case& t) {
    Layer layer = fixed_layer(t.format, {repeats, 1, 1, 1}, {0}, Values(repeats, -2048));
    layer.filter = filled({Type::f32}, layer.filter.shape, {2049});
    expect_pixels(conv(t, {}, layer).run(filled(t.format, {}, {1})), {0});
    expect_pixels(conv(t, {}, diagonal(t.format, {1, 1, 1})).run(image(t.format, 1, {2048, 1, 1})), {2050});
  });
}

TEST_CASE("Conv2d: SAME padding", "[conv2d][cases]") {
  fixed_cases(float_types(), [](Case& t) {
    const Layer layer = diagonal(t.format, {1, 10, 100});
    const Array x = image(t.format, 1, sequence(1, 6));
    expect_pixels(conv(t, {.stride = 2, .padding = Padding::same()}, layer).run(x), {321, 543, 65});
    expect_pixels(conv(t, {.padding = Padding::same(), .dilation = 2}, layer).run(x), {310, 420, 531, 642, 53, 64});
  });
}

TEST_CASE("Conv2d: tails", "[conv2d][cases]") {
  fixed_cases(compute_types(), [](Case& t) {
    const LayerCase one = conv(t, {}, fixed_layer(t.format, {1, 1, 3, 1}, {1}));
    expect_values(one.run(filled(t.format, {1, 1, 19, 1}, sequence(1, 19))), sequence(6, 54, 3));
    const LayerCase many = conv(t, {}, diagonal(t.format, {1, 1, 1}));
    expect_pixels(many.run(image(t.format, 1, sequence(1, 19))), sequence(6, 54, 3));
    Array y = image(t.format, 1, {0});
    t.expect_refusal("Conv2d: the window covers 1x3 cells, more than the padded input of 1x2", many.packed().call,
                     {in(image(t.format, 1, {1, 2})), out(y)});
  });
}

TEST_CASE("Conv2d: products that would saturate 16 bits", "[conv2d][cases]") {
  fixed_cases({Type::qasymm8}, [](Case& t) {
    for (const Type filter : {Type::qasymm8, Type::qsymm8}) {
      Layer layer = fixed_layer(t.format, {repeats, 1, 1, 4}, {120});
      layer.filter.format.type = filter;
      if (filter == Type::qsymm8) layer.scales = {1};
      layer.quantization.output.scale = 1000;
      expect_pixels(conv(t, {}, layer).run(filled(t.format, {1, 1, repeats, 4}, {250})), Values(repeats, 120));
    }
  });
}

TEST_CASE("Conv2d: a multiplier above 1, and a clamp outside the type", "[conv2d][cases]") {
  fixed_cases({Type::qasymm8}, [](Case& t) {
    Layer layer = diagonal(t.format, {1});
    layer.quantization = {{3, 40}, {1, 100}};
    expect_pixels(conv(t, {}, layer).run(image(t.format, 1, {0, 33, 47, 100}, {3, 40})), {0, 79, 121, 255});

    layer.quantization = {{1, 40}, {1.0F / 64, 10}};
    expect_pixels(
        conv(t, {.activation = Activation::relu6()}, layer).run(image(t.format, 1, {39, 43, 44, 50}, {1, 40})),
        {10, 202, 255, 255});
  });
}

TEST_CASE("Conv2d rounds twice, as LiteRT does, and pads with the zero point", "[conv2d]") {
  fixed_cases({Type::qasymm8_signed}, [](Case& t) {
    // With M = 1/4, the first rounding takes 1/2 up to 1, and the second takes 1/2 away from zero.
    Layer layer = diagonal(t.format, {1});
    layer.quantization = {{1, 20}, {4, -3}};
    expect_pixels(conv(t, {.padding = {.left = 1}}, layer).run(image(t.format, 1, {21, 19, 18, 17, 25}, {1, 20})),
                  {-3, -2, -3, -4, -4, -1});
  });
}

TEST_CASE("Conv2d takes any bias, and dead channels", "[conv2d][cases]") {
  fixed_cases(quantized_types(), [](Case& t) {
    check_extreme_channels(t, {35, 3, 3, 32},
                           [&](const Layer& layer) { return conv(t, {.padding = Padding::same()}, layer); });
  });
}

TEST_CASE("Conv2d: a filter whose one scale is zero or denormal", "[conv2d][cases]") {
  fixed_cases(quantized_types(), [](Case& t) {
    Layer layer = diagonal(t.format, {4});
    layer.quantization = {{0x1p100F, 0}, {0x1p-40F, 7}};
    const Array x = image(t.format, 1, {1, 20}, layer.quantization.input);
    layer.filter.quantization.scale = 0;
    expect_pixels(conv(t, {}, layer).run(x), {7, 7});
    layer.filter.quantization.scale = 0x1p-140F;
    expect_pixels(conv(t, {}, layer).run(x), {11, 87});
    layer.filter.quantization.scale = -0x1p-140F;
    expect_error("Filter: the filter needs a finite scale of 0 or more", [&] { conv(t, {}, layer); });
  });
}

TEST_CASE("Conv2d does not drift on like terms", "[conv2d][cases]") {
  costly_cases(float_types(), [](Case& t) {
    const PackLayer pack = [&](const Layer& layer) { return conv(t, {}, layer); };
    for (const int64_t depth : {500, 2000, 40'000})
      check_like_terms(t, {5, 1, 1, depth}, {1, 2, 3, depth}, depth, pack);
    check_like_terms(t, {9, 1, 1, 32'768}, {1, 2, 3, 32'768}, 32'768, pack);
    check_like_terms(t, {2, 7, 7, 300}, {1, 8, 9, 300}, 14'700, pack);
    check_like_terms(t, {64, 3, 3, 600}, {1, 6, 6, 600}, 5400, pack);
  });
}

TEST_CASE("Conv2d by default keeps each window's trouble to itself", "[conv2d][cases]") {
  costly_cases(float_types(), [](Case& t) {
    for (const int64_t channels : {16, 67}) {
      check_own_windows(t, channels, [&](const Layer& layer) { return conv(t, {.padding = Padding::same()}, layer); });
    }
  });
}

TEST_CASE("Conv2d: rows past 2^31", "[conv2d][cases]") {
  fixed_cases(quantized_types(), [](Case& t) {
    t.placement = Placement::far;
    expect_pixels(conv(t, {}, diagonal(t.format, {1, 2})).run(image(t.format, 3, sequence(1, 6))), {5, 11, 17});
  });
}

TEST_CASE("Conv2d refuses bad arguments and writes nothing", "[conv2d]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Call call = suite().pack(Conv2dParams{}, diagonal(t.format, {1})).call;
    const Array x = image(t.format, 2, {1, 2, 3, 4});
    Array y = x;
    Array narrow = image(t.format, 2, {1, 2});
    t.expect_refusal("Conv2d: input must have 19 channels, got 3", call, {in(Array(t.format, {1, 2, 2, 3})), out(y)});
    t.expect_refusal("Conv2d: output must have the shape", call, {in(x), out(narrow)});
    t.expect_refusal("Conv2d: output must not overlap input", call, {in(x), out(y, 0)});
    if (t.floating()) {
      t.expect_refusal("Conv2d: residual must have the shape", call, {in(x), in(narrow), out(y)});
    } else {
      y.quantization.zero_point = 1;
      t.expect_refusal("output must have the quantisation {scale 1, zero point 0}, got {scale 1, zero point 1}", call,
                       {in(x), out(y)});
    }
  });
}

TEST_CASE("Conv2d with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const bool winograd = t.flag("winograd", t.test.floating() ? 0.1 : 0.01);
    const int64_t groups = winograd ? 1 : t.test.pick({1, 1, 2, 3});
    const Size2d size = winograd ? t.test.pick({3, 5}) : filter_window(t);
    const Ohwi filter{groups * t.test.between(winograd ? 3 : 1, 4), size.h, size.w, t.test.between(1, 4)};
    const Layer layer = any_layer(t, filter);
    const WindowParams window = winograd ? WindowParams{.padding = t.padding()} : t.window(size);
    const Conv2dParams params{window.stride,
                              window.padding,
                              window.dilation,
                              t.number("groups", groups),
                              winograd ? Activation::relu() : t.activation(t.test.floating()),
                              winograd ? Algorithm::winograd : t.choice("algorithm", Algorithm::direct),
                              t.number("expected_size", t.test.pick({0, 0, 1, 100})),
                              winograd ? Accumulation::full : any_accumulation(t)};
    // Winograd's bound is for a few dozen outputs together, and it may spread a NaN.
    const Sizes input = winograd ? Sizes{1, t.test.between(9, 11), t.test.between(9, 11)} : t.image();
    t.nonfinite = t.nonfinite && params.algorithm != Algorithm::winograd;
    run_layer<Conv2d>(t, params, layer, with_channels(input, groups * filter.i));
  });
}

}  // namespace
}  // namespace lathe::test
