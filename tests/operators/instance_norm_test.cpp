#include "lathe/reference/instance_norm.hpp"

#include <vector>

#include "harness/case.hpp"

namespace lathe::test {
namespace {

struct Norm {
  InstanceNormParams params{};
  std::vector<float> gamma{};
  std::vector<float> beta{};
  Quantization output{};
  bool in_place = false;
};

/// Runs an instance norm, and checks it against its definition.
Array normalized(Case& t, const Norm& norm, const Array& x) {
  t.note(text("InstanceNorm: epsilon ", norm.params.epsilon, ", ", norm.params.activation, ", ", norm.gamma.size(),
              " gammas, ", norm.beta.size(), " betas"));
  Array y(x.format, x.shape, norm.output);
  const LayerQuantization quantization{x.quantization, y.quantization};
  t.run(suite().instance_norm(x.format, norm.params, norm.gamma, norm.beta, quantization),
        {in(x), norm.in_place ? out(y, 0) : out(y)});
  with_compute_type(x.format.type, [&]<class T>(T) {
    Reference backend;
    const InstanceNorm<T, NHWC, Reference> op(backend, norm.params, norm.gamma, norm.beta, quantization);
    expect(y, reference::definition(op, x.view<T>(), y.view<T>()));
  });
  return y;
}

std::vector<float> draw_factors(Case& t, int64_t channels) {
  std::vector<float> factors(static_cast<std::size_t>(t.pick<int64_t>({0, 1, channels, channels})));
  for (float& factor : factors) factor = static_cast<float>(t.real(-2, 2));
  return factors;
}

/// Gives each channel a mean that may dwarf its deviation, and some a first element far from all the others.
void offset_planes(Case& t, Array& x) {
  for (int64_t c = 0; c < x.shape.c; ++c) {
    const double mean = t.pick({-1.0, 1.0}) * t.magnitude(0.1, t.format.type == Type::f32 ? 2e4 : 500);
    const double spread = t.magnitude(0.01, 10);
    for (int64_t i = c; i < x.size(); i += x.shape.c) x.set(i, mean + spread * x.get(i));
    if (t.chance(0.2)) x.set(c, 3e4);
  }
}

TEST_CASE("InstanceNorm matches its definition", "[instance_norm]") {
  random_cases(100, compute_types(), [](Case& t) {
    Array x = t.draw_input(t.draw_shape(12'000, 250'000));
    if (t.floating() && t.chance(0.5)) offset_planes(t, x);
    Norm norm{.gamma = draw_factors(t, x.shape.c),
              .beta = draw_factors(t, x.shape.c),
              .output = t.quantization(t.format.type),
              .in_place = t.chance(0.3)};
    norm.params = {t.pick({1e-5F, 1e-5F, 1e-3F, 1e-9F, 0.5F}), t.activation(t.format.type, norm.output)};
    normalized(t, norm, x);
  });
}

TEST_CASE("InstanceNorm gives values worked out by hand", "[instance_norm]") {
  fixed_cases(compute_types(), [](Case& t) {
    // In real values the planes are 1, 7 and 10, 2: their deviations with epsilon are 5 and sqrt(32).
    const double unit = t.floating() ? 1 : 2;
    const Array x = filled(t.format, {1, 2, 1, 2}, {1 * unit, 10 * unit, 7 * unit, 2 * unit}, {0.5F, 0});
    const Norm norm{{16, Activation::clamp(0, 30)}, {10, -14.142136F}, {20, 5}, {1, 0}};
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
                     suite().instance_norm(t.format, {}, three, {}, quantization), {in(x), out(y)});
    expect_error("InstanceNorm: epsilon must be positive",
                 [&] { suite().instance_norm(t.format, {.epsilon = 0}, {}, {}, quantization); });
  });
}

}  // namespace
}  // namespace lathe::test
