#include "lathe/reference/instance_norm.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "harness/any_arguments.hpp"
#include "harness/norm_case.hpp"

namespace lathe::test {
namespace {

struct Norm {
  InstanceNormParams params{};
  std::vector<float> gamma{};
  std::vector<float> beta{};
  NormOutput output{};
};

Array normalized(Case& t, const Norm& norm, const Array& x) {
  t.note(text("InstanceNorm: ", norm.gamma.size(), " gammas, ", norm.beta.size(), " betas"));
  return run_norm<InstanceNorm>(t, x, norm.output, norm.params, norm.gamma, norm.beta);
}

TEST_CASE("InstanceNorm matches its definition", "[instance_norm]") {
  random_cases(80, compute_types(), [](Case& t) {
    const Array x = draw_norm_input(t, t.draw_shape(12'000, 250'000), 1);
    Norm norm{.gamma = draw_factors(t, x.shape.c), .beta = draw_factors(t, x.shape.c), .output = NormOutput::draw(t)};
    norm.params = {draw_epsilon(t), draw_fused(t, norm.output.quantization)};
    normalized(t, norm, x);
  });
}

TEST_CASE("InstanceNorm takes numbers of any size", "[instance_norm]") {
  random_cases(24, compute_types(), [](Case& t) {
    const WildNorm wild(t, t.draw_shape(3'000, 150'000));
    normalized(t, {{wild.epsilon}, wild.factors(wild.x.shape.c), wild.factors(wild.x.shape.c), wild.output}, wild.x);
  });
}

TEST_CASE("InstanceNorm: squares may overflow or underflow", "[instance_norm][cases]") {
  fixed_cases({Type::f32}, [](Case& t) {
    for (const double size : {1e19, 1e20, 3.4e38, 1e-20, 1e-37}) {
      const Norm norm{{size > 1 ? 1e-5F : 0}};
      expect_pixels(normalized(t, norm, image(t.format, 1, {size, -size, size, -size})), {1, -1, 1, -1}, 2e-5);
    }
    // The last value is further than any float from the mean.
    expect_pixels(normalized(t, {}, image(t.format, 1, {3e38, 3e38, 3e38, 3e38, -3e38})), {0.5, 0.5, 0.5, 0.5, -2},
                  3e-5);
    expect_pixels(normalized(t, {{3e38F}}, image(t.format, 1, {1e19, -1e19})), {0.5, -0.5}, 2e-5);
  });
}

TEST_CASE("InstanceNorm with an epsilon of 0 gives beta for a constant plane", "[instance_norm]") {
  fixed_cases(compute_types(), [](Case& t) {
    for (const double value : {0, 77}) {
      expect_pixels(normalized(t, {{0}, {3}, {5}}, image(t.format, 1, {value, value, value})), {5, 5, 5});
    }
  });
}

TEST_CASE("InstanceNorm in 8 bits: a beta may cancel a gamma of any size", "[instance_norm]") {
  fixed_cases(quantized_types(), [](Case& t) {
    const Array x = image(t.format, 1, {10, 13});
    const double top = info(t.format.type).range.upper;
    expect_pixels(normalized(t, {{0}, {1e7F}, {1e7F + 20}}, x), {20, top});
    expect_pixels(normalized(t, {{0}, {1e30F}, {1e30F}, {{1, 7}}}, x), {7, top});
  });
}

TEST_CASE("8-bit norms are within a step for sets of any size", "[instance_norm]") {
  namespace oracle = detail::oracle;
  using detail::ByteTotals, detail::NormLayer, detail::NormSpec, detail::Statistics;
  Random random(1);
  double worst = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    // Two values, of which the second may be rare.
    const auto count = static_cast<int64_t>(random.magnitude(2, 0x1p46));
    const auto few = static_cast<int64_t>(random.magnitude(1, oracle::widen(count)));
    const int64_t a = random.between(0, 255);
    const int64_t b = random.chance(0.5) ? a ^ 1 : random.between(0, 255);
    const ByteTotals totals{(count - few) * a + few * b, (count - few) * a * a + few * b * b};
    const NormSpec spec{.statistics = random.pick({Statistics::moments, Statistics::length}),
                        .epsilon = random.pick({0.0F, 1e-12F, 1e-5F}),
                        .quantization = {{0.1F, 0}, {1, 0}}};
    const int64_t byte = random.pick({a, b});
    const double t = real_standard(spec, count, totals, byte);
    // Beta brings the result into range.
    const auto gamma = static_cast<float>(random.magnitude(1, 1e6) / std::max(std::fabs(t), 1e-6));
    const auto beta = static_cast<float>(random.real(-200, 200) - oracle::widen(gamma) * t);
    const NormLayer layer{spec, {gamma}, {beta}};
    const auto result =
        oracle::QuantizedNorm<QASYMM8, NHWC>(layer, count).element(layer, &totals, 0, oracle::widen(byte));
    worst = std::max(worst,
                     std::fabs(result.value - std::clamp(oracle::widen(gamma) * t + oracle::widen(beta), 0.0, 255.0)));
  }
  CHECK(worst < 0.7);
}

TEST_CASE("InstanceNorm fuses any activation in floats, and a clamp alone in 8 bits", "[instance_norm]") {
  fixed_cases(float_types(), [](Case& t) {
    const Array x = image(t.format, 1, {1, 7});
    expect_pixels(normalized(t, {{16, Activation::leaky_relu(0.25F)}, {10}}, x), {-1.5, 6}, 1e-4);
    for (const Activation& function : functions) normalized(t, {{16, function}, {2}, {0.5F}}, x);
  });
  fixed_cases(quantized_types(), [](Case& t) {
    expect_error("the activation must be a clamp, got gelu",
                 [&] { normalized(t, {{.activation = Activation::gelu()}}, image(t.format, 1, {1, 7})); });
  });
}

TEST_CASE("InstanceNorm in 8 bits takes scales near the ends of F32", "[instance_norm]") {
  fixed_cases(quantized_types(), [](Case& t) {
    // Epsilon dwarfs the variance, so the result is (x - mean) / 0.5.
    const Array x = image(t.format, 1, {10, 50}, {1e-30F, 0});
    expect_pixels(normalized(t, {.params = {0.25F}, .output = {{1e-30F, 60}}}, x), {20, 100}, 1);
  });
}

TEST_CASE("InstanceNorm gives values worked out by hand", "[instance_norm]") {
  fixed_cases(compute_types(), [](Case& t) {
    // In real values the planes are 1, 7 and 10, 2: their deviations with epsilon are 5 and sqrt(32).
    const double unit = t.floating() ? 1 : 2;
    const Array x = filled(t.format, {1, 2, 1, 2}, {1 * unit, 10 * unit, 7 * unit, 2 * unit}, {0.5F, 0});
    const Norm norm{{16, Activation::clamp(0, 30)}, {10, -14.142136F}, {20, 5}, {{1, 0}}};
    expect_values(normalized(t, norm, x), {14, 0, 26, 15}, t.floating() ? 1e-4 : 1);
  });
}

TEST_CASE("InstanceNorm of a constant plane is beta", "[instance_norm]") {
  fixed_cases(float_types(), [](Case& t) {
    for (const int64_t rows : {1, 7, 61}) {
      const Array x = filled(t.format, {1, rows, 9, repeats}, sequence(-700.1, 1100, 100));
      expect_equal(normalized(t, {.gamma = {3}, .beta = {0.25F}}, x), filled(t.format, x.shape, {0.25}));
    }
  });
}

TEST_CASE("InstanceNorm: F16 statistics do not overflow", "[instance_norm][cases]") {
  fixed_cases({Type::f16}, [](Case& t) {
    const auto alternating = [&](int64_t side, double even, double odd) {
      Values pixels;
      for (int64_t i = 0; i < side * side; ++i) pixels.push_back(i % 2 == 0 ? even : odd);
      return image(t.format, side, pixels);
    };
    expect_equal(normalized(t, {}, alternating(4, 100, 700)), alternating(4, -1, 1));
    expect_equal(normalized(t, {}, alternating(64, 1, 2)), alternating(64, -1, 1));
  });
}

TEST_CASE("InstanceNorm: the variance does not cancel, and a tiny epsilon counts", "[instance_norm][cases]") {
  fixed_cases({Type::f32}, [](Case& t) {
    expect_pixels(normalized(t, {}, image(t.format, 1, sequence(20000, 20003))),
                  {-1.341635, -0.447212, 0.447212, 1.341635}, 3e-5);
    expect_pixels(normalized(t, {{.epsilon = 1e-7F}}, image(t.format, 1, {-0x1p-10, 0x1p-10})), {-0.951364, 0.951364},
                  2e-5);
  });
}

TEST_CASE("InstanceNorm refuses bad arguments and writes nothing", "[instance_norm]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array x = image(t.format, 1, {1, 2});
    Array y = x;
    const LayerQuantization quantization{x.quantization, y.quantization};
    const std::vector<float> three(3, 1);
    t.expect_refusal("InstanceNorm: input must have 3 channels, got 19",
                     suite().norm(t.format, InstanceNormParams{}, three, {}, quantization), {in(x), out(y)});
    expect_error("InstanceNorm: epsilon must be finite and not negative",
                 [&] { suite().norm(t.format, InstanceNormParams{.epsilon = -1}, {}, {}, quantization); });
  });
}

TEST_CASE("InstanceNorm with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const Sizes input = t.image();
    const InstanceNormParams params{any_epsilon(t), t.activation(t.test.floating())};
    const std::vector<float> gamma = any_factors(t, "gamma", input.c);
    run_any_norm<InstanceNorm>(t, input, params, gamma, any_factors(t, "beta", input.c));
  });
}

}  // namespace
}  // namespace lathe::test
