#include "lathe/reference/fully_connected.hpp"

#include <algorithm>

#include "harness/activations.hpp"
#include "harness/any_arguments.hpp"
#include "harness/layer_case.hpp"

namespace lathe::test {
namespace {

LayerCase fully_connected(Case& t, const FullyConnectedParams& params, const Layer& layer) {
  t.note(text("FullyConnected: ", params.activation));
  return LayerCase::make<FullyConnected>(t, params, layer);
}

TEST_CASE("FullyConnected matches its definition", "[fully_connected]") {
  random_cases(64, compute_types(), [](Case& t) {
    const bool flattens = t.chance(0.45);
    Sizes input{.c = t.size(t.large || t.chance(0.2) ? 2600 : 150)};
    if (flattens) input = {1, t.between(1, 7), t.between(1, 7), t.size(70)};
    const int64_t depth = input.size();
    const int64_t work = t.budget(600'000, 12'000'000) / (depth + 40);
    const int64_t outputs = t.size(std::min<int64_t>(work / 8, t.large ? 1001 : 130));
    const int64_t most_rows = std::min<int64_t>(work / outputs, 300);
    const int64_t rows = t.chance(0.35) ? 1 : t.size(most_rows);
    if (flattens) {
      input.n = rows;
    } else {
      input[t.pick({Axis::n, Axis::h, Axis::w, Axis::w})] = rows;
      if (rows <= 20 && t.chance(0.3)) input[t.pick({Axis::n, Axis::h})] *= 2;
    }

    const Data data = draw_layer_data(t);
    const bool shaped = flattens && t.chance(0.5);
    const Layer layer =
        draw_layer(t, shaped ? Ohwi{outputs, input.h, input.w, input.c} : Ohwi{outputs, 1, 1, depth}, data);
    const LayerCase op = fully_connected(t, {draw_fused(t, layer.quantization.output)}, layer);
    op.run_random(input, data, false, t.chance(0.1));
  });
}

TEST_CASE("FullyConnected applies a function after the bias", "[fully_connected]") {
  fixed_cases({Type::f32}, [](Case& t) {
    const Layer layer = fixed_layer(t.format, {2, 1, 1, 2}, {1, 2, -3, 1}, {1, -2});
    expect_values(fully_connected(t, {Activation::square()}, layer).run(filled(t.format, {.c = 2}, {2, 3})), {81, 25});
  });
}

TEST_CASE("FullyConnected flattens in (h, w, c) order in both layouts", "[fully_connected]") {
  fixed_cases(compute_types(), [](Case& t) {
    const LayerCase op = fully_connected(t, {}, fixed_layer(t.format, {2, 1, 1, 4}, {1, 2, 4, 8, 0, 1, 0, 0}, {3, 0}));
    expect_values(op.run(filled(t.format, {1, 1, 2, 2}, {1, 2, 3, 4})), {52, 2});
    expect_values(op.run(filled(t.format, {1, 2, 2, 1}, {1, 2, 3, 4})), {52, 2});
    expect_equal(op.run(filled(t.format, {1, 1, 2, 4}, {1, 2, 3, 4, 0, 5, 0, 1})),
                 filled(t.format, {1, 1, 2, 2}, {52, 2, 21, 5}));
  });
}

TEST_CASE("FullyConnected: saturation", "[fully_connected][cases]") {
  fixed_cases({Type::qasymm8}, [](Case& t) {
    Layer layer = fixed_layer(t.format, {repeats, 1, 1, 4}, {120});
    layer.quantization.output.scale = 1000;
    expect_pixels(fully_connected(t, {}, layer).run(filled(t.format, {1, 1, 1, 4}, {250})), {120});
  });
}

TEST_CASE("FullyConnected takes any bias, and dead channels", "[fully_connected][cases]") {
  fixed_cases(quantized_types(), [](Case& t) {
    check_extreme_channels(t, {35, 1, 1, 40}, [&](const Layer& layer) { return fully_connected(t, {}, layer); });
  });
}

TEST_CASE("FullyConnected is refused only if a sum can pass 32 bits", "[fully_connected][cases]") {
  fixed_cases({Type::qasymm8_signed}, [](Case& t) {
    // 2^17 products of -128 and -128 make 2^31, and as many of 127 and -128 fit.
    Layer layer = fixed_layer(t.format, {2, 1, 1, 1 << 17}, {-128}, {-0x1p31, 0x1p31 - 1});
    layer.quantization.output.scale = 0x1p26F;
    expect_error("FullyConnected: the sum of products of output channel 0 can reach 2147483648, and must fit 32 bits",
                 [&] { suite().pack(FullyConnectedParams{}, layer); });
    layer.quantization.input.zero_point = -1;
    const LayerCase op = fully_connected(t, {}, layer);
    expect_values(op.run(filled(t.format, {1, 1, 3, 1 << 17}, {127}, {1, -1})), {-64, 0, -64, 0, -64, 0});
    expect_values(op.run(filled(t.format, {.c = 1 << 17}, {-128}, {1, -1})), {0, 64});
  });
}

TEST_CASE("FullyConnected does not drift on like terms", "[fully_connected][cases]") {
  costly_cases(float_types(), [](Case& t) {
    const PackLayer pack = [&](const Layer& layer) { return fully_connected(t, {}, layer); };
    for (const int64_t depth : {1000, 4096}) check_like_terms(t, {repeats, 1, 1, depth}, {1, 1, 9, depth}, depth, pack);
    check_like_terms(t, {2, 224, 224, 3}, {1, 224, 224, 3}, 150'528, pack);
    if (t.placement == Placement::dense && t.format.type == Type::f32)
      check_like_terms(t, {1, 1, 1, 1 << 21}, {.c = 1 << 21}, 1 << 21, pack);
  });
}

TEST_CASE("FullyConnected refuses bad arguments and writes nothing", "[fully_connected]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Call call = suite().pack(FullyConnectedParams{}, fixed_layer(t.format, {4, 1, 1, 4}, {1})).call;
    Array y(t.format, {1, 1, 1, 4});
    t.expect_refusal("FullyConnected: input must have 4 channels, or as many elements an image, got 3 and 6", call,
                     {in(Array(t.format, {1, 1, 2, 3})), out(y)});
    t.expect_refusal("output must have the shape", call, {in(Array(t.format, {2, 1, 1, 4})), out(y)});
    t.expect_refusal("output must not overlap input", call, {in(y), out(y, 0)});
  });
}

TEST_CASE("FullyConnected with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const Sizes input = t.image();
    const Ohwi filter{t.test.between(1, 5), input.h, input.w, input.c};
    const Layer layer = any_layer(t, t.test.chance(0.5) ? filter : Ohwi{.o = filter.o, .i = input.c});
    run_layer<FullyConnected>(t, FullyConnectedParams{t.activation(t.test.floating())}, layer, input);
  });
}

}  // namespace
}  // namespace lathe::test
