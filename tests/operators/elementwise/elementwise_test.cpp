#include "lathe/reference/elementwise.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "harness/activations.hpp"
#include "harness/any_arguments.hpp"

namespace lathe::test {
namespace {

/// Runs an operation, and checks it against its definition.
Array combined(Case& t, Elementwise kind, const ElementwiseParams& params, const Array& a, const Array& b,
               const Quantization& output = {}, std::optional<std::size_t> in_place_of = {}) {
  t.note(text(detail::name_of(kind), ": ", params.activation));
  Array y(a.format, output_shape(params, a.shape, b.shape), output);
  const bool by_name = kind == Elementwise::add && t.chance(0.5);
  t.run(by_name ? suite().bind(params) : suite().bind(kind, params), {in(a), in(b), out(y, in_place_of)});
  dispatch<F32, F16, QASYMM8, QASYMM8_SIGNED, S32>(a.format.type, [&]<class T>(T) {
    expect(y, reference::definition(kind, params, a.view<T>(), b.view<T>(), y.view<T>()));
  });
  return y;
}

Array sum(Case& t, const ElementwiseParams& params, const Array& a, const Array& b, const Quantization& output = {}) {
  return combined(t, Elementwise::add, params, a, b, output);
}

/// One under which the results mostly fit.
Quantization draw_result(Case& t, Elementwise kind, const Quantization& a, const Quantization& b) {
  Quantization typical = a.scale > b.scale ? a : b;
  if (t.floating()) return {};
  if (kind == Elementwise::multiply) typical.scale = 100 * a.scale * b.scale;
  if (kind == Elementwise::divide) typical.scale = a.scale / b.scale / 20;
  if (kind == Elementwise::squared_difference) typical.scale *= 100 * typical.scale;
  return t.requantization(t.format.type, typical);
}

TEST_CASE("Element-wise operators match their definitions", "[elementwise]") {
  random_cases(128, compute_types(), [](Case& t) {
    const auto kind = static_cast<Elementwise>(t.between(0, 7));
    const Sizes shape = t.draw_shape(8'000, 150'000);
    const Array a = t.draw_input(t.broadcast_from(shape));
    Array b = t.draw_input(t.broadcast_from(shape));
    if (t.chance(0.5)) b.quantization = t.requantization(t.format.type, a.quantization);
    const Quantization output = draw_result(t, kind, a.quantization, b.quantization);
    const ElementwiseParams params{draw_fused(t, output)};

    std::optional<std::size_t> in_place_of;
    const Sizes result = output_shape(params, a.shape, b.shape);
    if (a.shape == result && t.chance(0.2)) in_place_of = 0;
    if (b.shape == result && t.chance(0.2)) in_place_of = 1;
    combined(t, kind, params, a, b, output, in_place_of);
  });
}

TEST_CASE("Element-wise operators on S32 match their definitions", "[elementwise]") {
  random_cases(120, {Type::s32}, [](Case& t) {
    const Sizes shape = t.draw_shape(4'000, 100'000);
    const auto operand = [&](const Sizes& sizes) {
      Array x = t.draw_input(sizes);
      const double divisor = t.pick({1.0, 255.0, 0x1p8, 0x1p20, 0x1p26});
      for (int64_t i = 0; i < x.size(); ++i) x.set(i, x.get(i) / divisor);
      return x;
    };
    const Activation clamp =
        t.pick({Activation::none(), Activation::none(), Activation::relu(), Activation::clamp(-7.5F, 1e6F)});
    combined(t, static_cast<Elementwise>(t.between(0, 10)), {clamp}, operand(shape),
             operand(t.chance(0.3) ? Sizes{} : shape));
  });
}

TEST_CASE("S32 wraps, and divides as documented", "[elementwise]") {
  fixed_cases({Type::s32}, [](Case& t) {
    constexpr double least = -0x1p31;
    const Array a = image(t.format, 1, {7, -7, 7, -7, 5, least, 0x1p31 - 1, -1});
    const Array b = image(t.format, 1, {2, 2, -2, -2, 0, -1, 1, -3});
    const auto result = [&](Elementwise kind) { return combined(t, kind, {}, a, b); };
    expect_pixels(result(Elementwise::add), {9, -5, 5, -9, 5, 0x1p31 - 1, least, -4});
    expect_pixels(result(Elementwise::divide), {3, -3, -3, 3, 0, least, 0x1p31 - 1, 0});
    expect_pixels(result(Elementwise::floor_divide), {3, -4, -4, 3, 0, least, 0x1p31 - 1, 0});
    expect_pixels(result(Elementwise::floor_modulo), {1, 1, -1, -1, 0, 0, 0, -1});
    expect_pixels(result(Elementwise::power), {49, 49, 0, 0, 1, 0, 0x1p31 - 1, -1});
  });
}

TEST_CASE("Powers and floored divisions of floats match their definitions", "[elementwise]") {
  random_cases(60, float_types(), [](Case& t) {
    const auto kind = static_cast<Elementwise>(t.between(8, 10));
    const Array a = t.draw_input(t.draw_shape(4'000, 100'000));
    Array b = t.draw_input(t.chance(0.3) ? Sizes{} : a.shape);
    if (t.chance(0.3)) b.set(0, t.pick({0.1, 0.5, 3.0, 7.0, 8.0, -1.0}));
    combined(t, kind, {t.chance(0.2) ? Activation::relu6() : Activation::none()}, a, b);
  });
}

TEST_CASE("Powers and floored divisions of floats, worked out by hand", "[elementwise]") {
  fixed_cases(float_types(), [](Case& t) {
    const auto result = [&](Elementwise kind, const Values& a, const Values& b) {
      return combined(t, kind, {}, image(t.format, 1, a), image(t.format, 1, b));
    };
    expect_pixels(result(Elementwise::power, {3, -3, nan, 0, 0, -2, 1, inf}, {2, 3, 0, 2.5, -1, 0.5, nan, -2}),
                  {9, -27, 1, 0, inf, nan, 1, 0});
    expect_pixels(result(Elementwise::floor_divide, {7, -7, 7, 6, 1}, {2, 2, -2, 3, 0}), {3, -4, -4, 2, inf});
    expect_pixels(result(Elementwise::floor_modulo, {7.5, -7.5, 7.5, 6, 1}, {2, 2, -2, 3, 0}),
                  {1.5, 0.5, -0.5, 0, nan});
    // The F32 nearest to 0.1 is above it, and the rounded quotient is 10.
    if (t.format.type == Type::f32) expect_pixels(result(Elementwise::floor_divide, {1}, {0.1}), {9});
  });
  fixed_cases(quantized_types(), [](Case& t) {
    Array y = image(t.format, 1, {1});
    t.expect_refusal("power: it needs floats or S32", suite().bind(Elementwise::power, ElementwiseParams{}),
                     {in(Array(y)), in(Array(y)), out(y)});
  });
}

/// Runs an operation on all pairs of bytes. Each result must be within a step of the real value, and be that of
/// LiteRT's formula for a common scale wherever that is.
void check_all_pairs(Case& t, Elementwise kind, const Quantization& qa, const Quantization& qb,
                     const Quantization& qy) {
  const auto range = info(t.format.type).range;
  const Array a = filled(t.format, {.w = 256}, sequence(range.lower, range.upper), qa);
  const Array b = filled(t.format, {.h = 256}, sequence(range.lower, range.upper), qb);
  const Array y = combined(t, kind, {}, a, b, qy);
  const auto by = detail::ElementwiseMultipliers::from(kind, qa, qb, qy);
  const auto stored = [&](double steps) { return std::clamp<double>(steps + qy.zero_point, range.lower, range.upper); };
  expect(y, {y.shape, [&](const Position& p) {
               const auto first = static_cast<std::int32_t>(a.get(p.w)) - qa.zero_point;
               const auto second = static_cast<std::int32_t>(b.get(p.h)) - qb.zero_point;
               const double real = detail::oracle::combine(kind, static_cast<double>(qa.scale) * first,
                                                           static_cast<double>(qb.scale) * second);
               const double exact = stored(std::isnan(real) ? 0 : real / static_cast<double>(qy.scale));
               if (!detail::CommonScaleRule::covers(kind)) return reference::Expected{exact, 1};
               const double common = detail::oracle::combine(kind, detail::rescale(first * (1 << by.shift), by.a),
                                                             detail::rescale(second * (1 << by.shift), by.b));
               const double formula = stored(detail::rescale(static_cast<std::int32_t>(common), by.output));
               return std::fabs(formula - exact) < 0.999 ? reference::Expected{formula} : reference::Expected{exact, 1};
             }});
}

TEST_CASE("8-bit element-wise operators are within a step of the real value, for any bytes and scales",
          "[elementwise]") {
  random_cases(4, quantized_types(), [](Case& t) {
    const auto around = [&](double typical, double range) {
      const double scale = std::clamp(typical * t.magnitude(1 / range, range), 0x1p-126, 0x1p127);
      return Quantization{static_cast<float>(scale), t.quantization(t.format.type).zero_point};
    };
    for (int index = 0; index < 8; ++index) {
      const auto kind = static_cast<Elementwise>(index);
      const Quantization a = around(1, t.pick({10.0, 1e12, 1e38}));
      // Nearly equal scales let large values cancel.
      const Quantization b = around(static_cast<double>(a.scale), t.pick({1.0, 1.000001, 4.0, 1e4, 1e12}));
      const auto [fine, coarse] = std::minmax<double>({static_cast<double>(a.scale), static_cast<double>(b.scale)});
      // A sum's formula gives way at about 2^-17 of the coarser scale.
      double typical = t.pick({fine, coarse, 0x1p-17 * coarse});
      if (kind == Elementwise::squared_difference) typical = t.pick({fine * fine, coarse * coarse});
      if (kind == Elementwise::multiply || (kind == Elementwise::prelu && t.chance(0.5))) typical = fine * coarse;
      if (kind == Elementwise::divide) typical = static_cast<double>(a.scale) / static_cast<double>(b.scale);
      check_all_pairs(t, kind, a, b, around(typical, t.pick({4.0, 4.0, 300.0, 1e12})));
    }
  });
}

TEST_CASE("An 8-bit sum keeps scores beside an attention mask", "[elementwise]") {
  fixed_cases({Type::qasymm8_signed}, [](Case& t) {
    const Array scores = image(t.format, 1, {-100, -37, 12, 30, 110, 50}, {0.1F, 0});
    const Array mask = image(t.format, 1, {127, 127, 127, 127, 127, -128}, {1e9F / 255, 127});
    expect_pixels(sum(t, {}, scores, mask, {0.1F, 0}), {-100, -37, 12, 30, 110, -128});
    expect_pixels(sum(t, {Activation::relu6()}, mask, scores, {0.1F, 0}), {0, 0, 12, 30, 60, 0});
    expect_pixels(combined(t, Elementwise::subtract, {}, mask, scores, {0.1F, 0}), {100, 37, -12, -30, -110, -128});
    expect_pixels(combined(t, Elementwise::squared_difference, {}, scores, mask, {1, 0}), {100, 14, 1, 9, 121, 127}, 1);
  });
}

TEST_CASE("8-bit element-wise operators match their definitions at scales that make ties or saturate",
          "[elementwise]") {
  random_cases(24, quantized_types(), [](Case& t) {
    const auto kind = static_cast<Elementwise>(t.between(0, 7));
    const bool ties = t.chance(0.5);
    const auto scaled = [&](Quantization q, double range) {
      const double scale = static_cast<double>(q.scale) * t.magnitude(1 / range, range);
      q.scale = static_cast<float>(ties ? std::exp2(std::round(std::log2(scale))) : scale);
      return q;
    };
    const auto draw = [&] { return scaled(t.quantization(t.format.type), t.pick({1.0, 1e3})); };
    // Rows of one value are long enough for a table, where the CPU makes one.
    const auto [lower, upper] = info(t.format.type).range;
    Array a = t.draw_input({.w = t.pick({256, 1100})});
    Array b = filled(t.format, {.h = 16}, sequence(lower, upper, 17), draw());
    a.quantization = draw();
    if (t.chance(0.5)) std::swap(a, b);
    Quantization output = scaled(draw_result(t, kind, a.quantization, b.quantization), t.pick({1.0, 1.0, 30.0, 1e7}));
    if (t.chance(0.15)) output = b.quantization = a.quantization;
    combined(t, kind, {}, a, b, output);
  });
}

TEST_CASE("Element-wise operators give values worked out by hand", "[elementwise]") {
  using enum Elementwise;
  fixed_cases(compute_types(), [](Case& t) {
    // Both kinds of type hold the same real values: 6, -4, -3, 0 and 2, -8, 3, 5.
    const double zero = t.floating() ? 0 : 50;
    const double unit = t.floating() ? 1 : 2;
    const auto stored = [&](Values reals, double steps) {
      for (double& value : reals) value = value * steps + zero;
      return reals;
    };
    const Array a = image(t.format, 1, stored({6, -4, -3, 0}, unit), {0.5F, 50});
    const Array b = image(t.format, 1, stored({2, -8, 3, 5}, 1), {1, 50});
    const auto check = [&](Elementwise kind, const Values& reals) {
      expect_pixels(combined(t, kind, {}, a, b, {0.5F, 50}), stored(reals, unit), kind == divide ? 1e-6 : 0);
    };
    check(subtract, {4, 4, -6, -5});
    check(multiply, {12, 32, -9, 0});
    check(divide, {3, 0.5, -1, 0});
    check(minimum, {2, -8, -3, 0});
    check(maximum, {6, -4, 3, 5});
    check(squared_difference, {16, 16, 36, 25});
    check(prelu, {6, 32, -9, 0});
  });
  fixed_cases(quantized_types(), [](Case& t) {
    // Ties go away from zero, a division by 0 saturates, and 0 / 0 gives the zero point.
    const auto [lower, upper] = info(t.format.type).range;
    const Array a = image(t.format, 1, {15, 5, 11, 9, 10}, {1, 10});
    const Array b = image(t.format, 1, {2, 2, 0, 0, 0});
    expect_pixels(combined(t, divide, {}, a, b, {1, 20}), {23, 17, 1.0 * upper, 1.0 * lower, 20});
  });
  fixed_cases(float_types(), [](Case& t) {
    const Array a = image(t.format, 1, {nan, 1, -1, 0});
    const Array b = image(t.format, 1, {1, nan, 0, 0});
    expect_pixels(combined(t, minimum, {}, a, b), {nan, nan, -1, 0});
    expect_pixels(combined(t, maximum, {}, a, b), {nan, nan, 0, 0});
    expect_pixels(combined(t, divide, {}, a, b), {nan, nan, -inf, nan});
    expect_pixels(combined(t, subtract, {Activation::leaky_relu(0.5F)}, a, b), {nan, nan, -0.5, 0});
  });
}

TEST_CASE("Each element-wise function is the operation of its name", "[elementwise]") {
  Reference backend;
  const std::array<float, 2> inputs{-6, 3};
  const View<const F32, NHWC> a(inputs.data(), {});
  const View<const F32, NHWC> b(inputs.data() + 1, {});
  std::array<float, 9> results{};
  const auto y = [&](std::size_t i) { return View<F32, NHWC>(&results.at(i), {}); };
  add(backend, {}, a, b, y(0));
  subtract(backend, {}, a, b, y(1));
  multiply(backend, {}, a, b, y(2));
  divide(backend, {}, a, b, y(3));
  minimum(backend, {}, a, b, y(4));
  maximum(backend, {}, a, b, y(5));
  squared_difference(backend, {}, a, b, y(6));
  prelu(backend, {}, a, b, y(7));
  prelu(backend, {}, b, a, y(8));
  CHECK(results == std::array<float, 9>{-3, -9, -18, -2, -6, 3, 81, -18, 3});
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

TEST_CASE("Element-wise operators refuse bad arguments and write nothing", "[elementwise]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array a = image(t.format, 1, {1, 2});
    Array y = a;
    t.expect_refusal("add: along w a and b must have one size, or the size 1, got 2 and 3",
                     suite().bind(ElementwiseParams{}), {in(a), in(image(t.format, 1, {1, 2, 3})), out(y)});
    t.expect_refusal("activation needs lower <= upper, got 2 and 1",
                     suite().bind(ElementwiseParams{Activation::clamp(2, 1)}), {in(a), in(a), out(y)});
    t.expect_refusal("elementwise: kind has the unknown value 11",
                     suite().bind(static_cast<Elementwise>(11), ElementwiseParams{}), {in(a), in(a), out(y)});
    if (t.floating()) return;
    t.expect_refusal("the activation must be a clamp, got tanh; call activate afterwards",
                     suite().bind(Elementwise::multiply, ElementwiseParams{Activation::tanh()}),
                     {in(a), in(a), out(y)});
  });
}

TEST_CASE("elementwise with any arguments", "[any_arguments]") {
  trials({Type::f32, Type::f16, Type::qasymm8, Type::qasymm8_signed, Type::s32}, [](Trial& t) {
    const Elementwise kind = t.choice("kind", Elementwise::floor_modulo);
    const ElementwiseParams params{t.activation(t.test.floating())};
    const auto operand = [&, whole = t.image()] {
      Sizes shape = whole;
      for (const Axis axis : NHWC::order) shape[axis] = t.test.chance(0.2) ? 1 : shape[axis];
      return t.input(t.format, shape).shape;
    };
    const Sizes a = operand();
    t.output(t.format, shape_or_any(params, a, operand()));
    t.run([&](const Suite& on) { return on.bind(kind, params); },
          in_floats(t, [&](const auto& at) { return reference::definition(kind, params, at(0), at(1), at(2)); }));
  });
}

}  // namespace
}  // namespace lathe::test
