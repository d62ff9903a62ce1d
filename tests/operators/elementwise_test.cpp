#include "lathe/reference/elementwise.hpp"

#include <optional>

#include "harness/case.hpp"

namespace lathe::test {
namespace {

/// Runs an addition, and checks it against its definition.
Array sum(Case& t, const ElementwiseParams& params, const Array& a, const Array& b, const Quantization& output = {},
          std::optional<std::size_t> in_place_of = {}) {
  t.note(text("add: ", params.activation));
  Array y(a.format, output_shape(params, a.shape, b.shape), output);
  t.run(suite().add(params), {in(a), in(b), out(y, in_place_of)});
  with_compute_type(a.format.type, [&]<class T>(T) {
    expect(y, reference::definition(params, a.view<T>(), b.view<T>(), y.view<T>()));
  });
  return y;
}

TEST_CASE("add matches its definition", "[elementwise]") {
  random_cases(100, compute_types(), [](Case& t) {
    const Sizes shape = t.draw_shape(8'000, 200'000);
    const auto broadcast = [&] {
      Sizes part = shape;
      if (t.chance(0.6)) return part;
      if (t.chance(0.3)) return Sizes{.c = shape.c};
      for (const Axis axis : NHWC::order) part[axis] = t.chance(0.5) ? 1 : shape[axis];
      return part;
    };
    const Array a = t.draw_input(broadcast());
    Array b = t.draw_input(broadcast());
    if (t.chance(0.5)) b.quantization = t.requantization(t.format.type, a.quantization);
    const Quantization output =
        t.requantization(t.format.type, a.quantization.scale > b.quantization.scale ? a.quantization : b.quantization);
    const ElementwiseParams params{t.activation(t.format.type, output)};

    std::optional<std::size_t> in_place_of;
    const Sizes result = output_shape(params, a.shape, b.shape);
    if (a.shape == result && t.chance(0.2)) in_place_of = 0;
    if (b.shape == result && t.chance(0.2)) in_place_of = 1;
    sum(t, params, a, b, output, in_place_of);
  });
}

TEST_CASE("add gives values worked out by hand", "[elementwise]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array column = filled(t.format, {1, 2, 1, 1}, {10, 20});
    const Array channels = filled(t.format, {1, 1, 1, 3}, {1, 2, 3});
    expect_values(sum(t, {}, column, channels), {11, 12, 13, 21, 22, 23});
    expect_values(sum(t, {Activation::clamp(12, 22)}, channels, column), {12, 12, 13, 21, 22, 22});
    t.placement = Placement::far;
    expect_pixels(sum(t, {}, image(t.format, 3, {1, 2, 3}), image(t.format, 3, {10, 20, 30})), {11, 22, 33});
  });
  fixed_cases({Type::qasymm8}, [](Case& t) {
    // 5 + 0.5, -0.5 + 0, -50 - 2.5 and 77.5 + 61.25.
    const Array a = image(t.format, 1, {110, 99, 0, 255}, {0.5F, 100});
    const Array b = image(t.format, 1, {12, 10, 0, 255}, {0.25F, 10});
    expect_pixels(sum(t, {}, a, b, {1, 50}), {56, 49, 0, 189});
  });
  fixed_cases({Type::f16}, [](Case& t) {
    expect_pixels(sum(t, {}, image(t.format, 1, {2048, 2050, 65504, inf}), image(t.format, 1, {1, 1, 16, -inf})),
                  {2048, 2052, inf, nan});
  });
}

TEST_CASE("A clamp propagates NaN", "[elementwise]") {
  fixed_cases(float_types(), [](Case& t) {
    expect_pixels(sum(t, {Activation::relu6()}, image(t.format, 1, {nan, inf, -inf}), filled(t.format, {}, {1})),
                  {nan, 6, 0});
  });
}

TEST_CASE("add refuses bad arguments and writes nothing", "[elementwise]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array a = image(t.format, 1, {1, 2});
    Array y = a;
    t.expect_refusal("add: along w the inputs must have one size, or the size 1, got 2 and 3", suite().add({}),
                     {in(a), in(image(t.format, 1, {1, 2, 3})), out(y)});
    t.expect_refusal("activation needs lower <= upper, got 2 and 1", suite().add({Activation::clamp(2, 1)}),
                     {in(a), in(a), out(y)});
  });
}

}  // namespace
}  // namespace lathe::test
