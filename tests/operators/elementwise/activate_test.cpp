#include "lathe/reference/activate.hpp"

#include <cmath>
#include <cstdint>
#include <limits>

#include "harness/activations.hpp"
#include "harness/any_arguments.hpp"

namespace lathe::test {
namespace {

/// Runs an activation, and checks it against its definition.
Array activated(Case& t, const Activation& activation, const Array& x, const Quantization& output = {},
                bool in_place = false) {
  t.note(text("activate: ", activation));
  const ActivateParams params{activation};
  Array y(x.format, x.shape, output);
  t.run(suite().bind(params), {in(x), in_place ? out(y, 0) : out(y)});
  with_compute_type(x.format.type,
                    [&]<class T>(T) { expect(y, reference::definition(params, x.view<T>(), y.view<T>())); });
  return y;
}

TEST_CASE("activate matches its definition", "[activate]") {
  random_cases(48, compute_types(), [](Case& t) {
    const Array x = t.draw_input(t.draw_shape(6'000, 150'000));
    const Quantization output = t.requantization(t.format.type, x.quantization, 0.5);
    activated(t, t.chance(0.3) ? t.activation(t.format.type, output) : draw_function(t), x, output, t.chance(0.3));
  });
}

TEST_CASE("Every activation keeps its bound over the whole range of floats", "[activate]") {
  random_cases(1, float_types(), [](Case& t) {
    constexpr auto largest = static_cast<double>(std::numeric_limits<float>::max());
    Values values{nan, -nan, inf, -inf, 0.0, -0.0, largest, -largest, 88.72, 88.73, -87.3, -3, 3, 65504, -65504};
    const int64_t count = t.budget(8'000, 0);
    for (int64_t i = 0; i < count; ++i) {
      // Normal numbers of any size, and more of those where the functions bend.
      const double size = i % 2 == 0 ? t.magnitude(0x1p-126, largest) : t.magnitude(0x1p-6, 128);
      values.insert(values.end(), {size, -size});
    }
    t.placement = Placement::dense;
    const Array x = filled(t.format, {.w = std::ssize(values)}, values);
    for (const Activation& function : functions) activated(t, function, x);
  });
}

TEST_CASE("activate gives values worked out by hand", "[activate]") {
  fixed_cases(float_types(), [](Case& t) {
    const Array x = image(t.format, 1, {-inf, -2, 0, 0.5, 4, inf, nan});
    const auto check = [&](const Activation& activation, const Values& values) {
      const Array y = activated(t, activation, x);
      const double relative = t.format.type == Type::f32 ? 2e-6 : 1e-3;
      expect(y, {y.shape, [&](const Position& p) {
                   const double value = values.at(static_cast<std::size_t>(p.w));
                   return reference::Expected{value, std::isfinite(value) ? relative * (std::fabs(value) + 0.1) : 0};
                 }});
    };
    check(Activation::none(), {-inf, -2, 0, 0.5, 4, inf, nan});
    check(Activation::relu6(), {0, 0, 0, 0.5, 4, 6, nan});
    check(Activation::linear(-3, 1), {inf, 7, 1, -0.5, -11, -inf, nan});
    check(Activation::leaky_relu(0.25F), {-inf, -0.5, 0, 0.5, 4, inf, nan});
    check(Activation::elu(2), {-2, -1.7293294, 0, 0.5, 4, inf, nan});
    check(Activation::softplus(), {0, 0.1269280, 0.6931472, 0.9740770, 4.0181499, inf, nan});
    check(Activation::logistic(), {0, 0.1192029, 0.5, 0.6224593, 0.9820138, 1, nan});
    check(Activation::hard_sigmoid(0.2F), {0, 0.1, 0.5, 0.6, 1, 1, nan});
    check(Activation::tanh(), {-1, -0.9640276, 0, 0.4621172, 0.9993293, 1, nan});
    check(Activation::tanh(3, 0.5F), {-3, -2.2847825, 0, 0.7347560, 2.8920827, 3, nan});
    check(Activation::swish(), {0, -0.2384058, 0, 0.3112297, 3.9280552, inf, nan});
    check(Activation::swish(2), {0, -0.0359724, 0, 0.3655293, 3.9986586, inf, nan});
    check(Activation::hard_swish(), {0, -1.0 / 3, 0, 1.75 / 6, 4, inf, nan});
    check(Activation::gelu(), {0, -0.0455003, 0, 0.3457312, 3.9998733, inf, nan});
    check(Activation::gelu_tanh(), {0, -0.0454023, 0, 0.3457140, 3.9999298, inf, nan});
    check(Activation::abs(), {inf, 2, 0, 0.5, 4, inf, nan});
    check(Activation::square(), {inf, 4, 0, 0.25, 16, inf, nan});
    check(Activation::sqrt(), {nan, nan, 0, 0.7071068, 2, inf, nan});
    check(Activation::exp(), {0, 0.1353353, 1, 1.6487213, 54.598150, inf, nan});
  });
}

TEST_CASE("An 8-bit activation is correctly rounded", "[activate]") {
  fixed_cases(quantized_types(), [](Case& t) {
    // The real values are -4, -1, 0, 1 and 45.
    const Array x = image(t.format, 1, {2, 8, 10, 12, 100}, {0.5F, 10});
    const double top = info(t.format.type).range.upper;
    expect_pixels(activated(t, Activation::logistic(), x, {0x1p-6F, 20}), {21, 37, 52, 67, 84});
    expect_pixels(activated(t, Activation::relu6(), x, x.quantization), {10, 10, 10, 12, 22});
    expect_pixels(activated(t, Activation::exp(), x, {0.25F, 0}), {0, 1, 4, 11, top});
    // The root of a negative number gives the zero point.
    expect_pixels(activated(t, Activation::sqrt(), x, {1, 3}), {3, 3, 3, 4, 10});
    // Ties go away from the zero point. GELU is short of 45 by less than a double shows, and so is no tie.
    expect_pixels(activated(t, Activation::leaky_relu(1), x, {2, 50}), {48, 49, 50, 51, 73});
    expect_pixels(activated(t, Activation::gelu(), x, {2, 50}), {50, 50, 50, 50, 72});
  });
  fixed_cases(quantized_types(), [](Case& t) {
    const auto [lower, upper] = info(t.format.type).range;
    const Array every_byte = filled(t.format, {.c = 256}, sequence(lower, upper), {0.03F, lower + 120});
    for (const Activation& function : functions) activated(t, function, every_byte, {0.02F, lower + 70});
  });
}

TEST_CASE("Every entry of an 8-bit activation's table is right, at any scales", "[activate]") {
  random_cases(16, quantized_types(), [](Case& t) {
    const auto [lower, upper] = info(t.format.type).range;
    const bool ties = t.chance(0.3);
    const auto draw = [&](double typical, double range) {
      const double scale = typical * t.magnitude(1 / range, range);
      return Quantization{static_cast<float>(ties ? std::exp2(std::round(std::log2(scale))) : scale),
                          t.quantization(t.format.type).zero_point};
    };
    const Array x = filled(t.format, {.c = 256}, sequence(lower, upper), draw(0.05, t.pick({10.0, 10.0, 1e6})));
    for (int i = 0; i < 4; ++i)
      activated(t, draw_function(t), x, draw(static_cast<double>(x.quantization.scale), t.pick({4.0, 4.0, 1e4})));
  });
}

TEST_CASE("activate refuses bad arguments and writes nothing", "[activate]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array x = image(t.format, 1, {1, 2});
    Array y = x;
    Array longer = image(t.format, 1, {1, 2, 3});
    t.expect_refusal("activate: output must have the shape", suite().bind(ActivateParams{}), {in(x), out(longer)});
    t.expect_refusal("activate: activation needs a finite alpha and beta, got inf and 0",
                     suite().bind(ActivateParams{Activation::elu(std::numeric_limits<float>::infinity())}),
                     {in(x), out(y)});
    t.expect_refusal("activation swish needs a beta of at least 1e-6, got -1",
                     suite().bind(ActivateParams{Activation::swish(-1)}), {in(x), out(y)});
  });
}

TEST_CASE("activate with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const ActivateParams params{t.activation(true)};
    t.output(t.format, t.input(t.format, t.image()).shape);
    t.run([&](const Suite& on) { return on.bind(params); }, unary(t, params));
  });
}

}  // namespace
}  // namespace lathe::test
