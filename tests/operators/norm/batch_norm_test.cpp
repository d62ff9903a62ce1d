#include "lathe/reference/batch_norm.hpp"

#include <array>
#include <cmath>
#include <vector>

#include "harness/any_arguments.hpp"
#include "harness/norm_case.hpp"

namespace lathe::test {
namespace {

struct Trained {
  std::vector<float> gamma{}, beta{}, mean{}, variance{};

  BatchNormWeights weights() const { return {gamma, beta, mean, variance}; }
};

Array by_batch(Case& t, const BatchNormParams& params, const Trained& trained, const Array& x,
               const NormOutput& output = {}) {
  t.note(text("BatchNorm: ", trained.gamma.size(), " gammas, ", trained.beta.size(), " betas"));
  return run_norm<BatchNorm>(t, x, output, params, trained.weights());
}

TEST_CASE("BatchNorm matches its definition", "[batch_norm]") {
  random_cases(32, compute_types(), [](Case& t) {
    const Array x = t.draw_input(t.draw_shape(8'000, 150'000));
    const int64_t channels = x.shape.c;
    const double reach = t.pick({1, 1, 100});
    const Trained trained{draw_factors(t, channels), draw_factors(t, channels), draw_reals(t, channels, -reach, reach),
                          draw_reals(t, channels, 0, reach * reach)};
    const NormOutput output = NormOutput::draw(t);
    by_batch(t, {draw_epsilon(t), draw_fused(t, output.quantization)}, trained, x, output);
  });
}

TEST_CASE("BatchNorm takes numbers of any size", "[batch_norm]") {
  random_cases(16, compute_types(), [](Case& t) {
    const WildNorm wild(t, t.draw_shape(3'000, 100'000));
    const int64_t channels = wild.x.shape.c;
    Trained trained{wild.factors(channels), wild.factors(channels)};
    const double step = t.quantized() ? static_cast<double>(wild.x.quantization.scale) : 1;
    const bool usual = t.chance(0.4);
    for (int64_t c = 0; c < channels; ++c) {
      const double close = (wild.x.get(c) - wild.x.quantization.zero_point) * step * t.pick({1, 1, -1});
      trained.mean.push_back(std::fabs(close) < 3e38 && t.chance(0.8) ? static_cast<float>(close) : wild.any_size());
      trained.variance.push_back(usual ? static_cast<float>(t.real(0.1, 2)) : wild.any_size());
    }
    by_batch(t, {wild.epsilon}, trained, wild.x, wild.output);
  });
}

TEST_CASE("BatchNorm takes any positive variance + epsilon", "[batch_norm][cases]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array x = filled(t.format, {1, 1, 3, 1}, {1, 3, 7});
    expect_values(by_batch(t, {0}, {{3}, {4}, {3}, {4}}, x), {1, 4, 10});
    expect_values(by_batch(t, {5}, {{3}, {4}, {3}, {-1}}, x), {1, 4, 10});
  });
  fixed_cases({Type::f32}, [](Case& t) {
    // Neither x - mean nor variance + epsilon is a float.
    const Array x = filled(t.format, {1, 1, 2, 1}, {0x1p127, -0x1p127});
    expect_values(by_batch(t, {0x1p127F}, {{0x1p-60F}, {}, {-0x1p127F}, {0x1p127F}}, x), {16, 0});
  });
  const Trained trained{{3}, {4}, {3}, {4}};
  const std::array<float, 1> weight{2};
  const Filter<F32> filter(weight, Ohwi{});
  const FoldedWeights folded = fold_batch_norm(filter, {}, trained.weights(), 0);
  CHECK(folded.filter().weight(0, 0, 0, 0) == 3);
  CHECK(folded.bias()[0] == -0.5F);
  expect_error("fold_batch_norm: variance + epsilon must be positive, got 0 + 0 in channel 0",
               [&] { fold_batch_norm(filter, {}, Trained{.mean = {0}, .variance = {0}}.weights(), 0); });
}

TEST_CASE("BatchNorm gives values worked out by hand", "[batch_norm]") {
  fixed_cases(compute_types(), [](Case& t) {
    // The deviations with epsilon are 2 and 5.
    const Array x = filled(t.format, {2, 1, 1, 2}, {1, 10, 7, 30});
    const Trained trained{{4, -1}, {10, 20}, {3, 20}, {3, 24}};
    expect_values(by_batch(t, {1, Activation::clamp(0, 21)}, trained, x), {6, 21, 18, 18}, t.floating() ? 1e-5 : 1);
  });
}

TEST_CASE("BatchNorm refuses bad arguments and writes nothing", "[batch_norm]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array x = image(t.format, 1, {1, 2});
    Array y = x;
    const Trained two{.mean = {0, 0}, .variance = {1, 1}};
    t.expect_refusal("BatchNorm: input must have 2 channels, got 19",
                     suite().norm(t.format, BatchNormParams{}, two.weights(), {x.quantization, y.quantization}),
                     {in(x), out(y)});
    const auto refuses = [&](std::string_view reason, const Trained& trained) {
      expect_error(reason, [&] { by_batch(t, {}, trained, x); });
    };
    refuses("mean and variance must have one element for each channel, got 1 and 0", {.mean = {0}});
    refuses("gamma must have 0, 1 or 2 elements, got 3", {{1, 2, 3}, {}, two.mean, two.variance});
    refuses("variance + epsilon must be positive", {.mean = {0}, .variance = {-1}});
  });
}

TEST_CASE("fold_batch_norm scales each output channel, in any order of filter", "[batch_norm]") {
  // The factors are 4 / 2 and -1 / 5.
  const Trained trained{{4, -1}, {10, 20}, {3, 20}, {3, 24}};
  const std::array<float, 2> bias{1, 5};
  const auto check = [&](const auto& filter) {
    const FoldedWeights folded = fold_batch_norm(filter, bias, trained.weights(), 1);
    std::vector<float> values;
    detail::for_each_position(Sizes{2, 1, 2, 2},
                              [&](const Position& p) { values.push_back(folded.filter().weight(p.n, p.h, p.w, p.c)); });
    CHECK(values == std::vector<float>{2, 4, 6, 8, -1, -2, -3, -4});
    CHECK(std::ranges::equal(folded.bias(), std::array{6.0F, 23.0F}));
  };
  const std::array<float, 8> ohwi{1, 2, 3, 4, 5, 10, 15, 20};
  const std::array<float, 8> oihw{1, 3, 2, 4, 5, 15, 10, 20};
  const std::array<Half, 8> hwio{1, 5, 2, 10, 3, 15, 4, 20};
  const Filter<F32> filter(ohwi, Ohwi{2, 1, 2, 2});
  check(filter);
  check(Filter<F32>(oihw, Oihw{2, 2, 1, 2}));
  check(Filter<F16>(hwio, Hwio{1, 2, 2, 2}));

  const FoldedWeights without_bias = fold_batch_norm(filter, {}, trained.weights(), 1);
  CHECK(std::ranges::equal(without_bias.bias(), std::array{4.0F, 24.0F}));
  expect_error("fold_batch_norm: mean must have the filter's 4 channels, got 2",
               [&] { fold_batch_norm(Filter<F32>(ohwi, Ohwi{.o = 4, .i = 2}), {}, trained.weights()); });
  expect_error("fold_batch_norm: bias must have 0 or 2 elements, got 8",
               [&] { fold_batch_norm(filter, ohwi, trained.weights()); });
}

TEST_CASE("BatchNorm with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const Sizes input = t.image();
    const BatchNormParams params{any_epsilon(t), t.activation(t.test.floating())};
    const std::vector<float> gamma = any_factors(t, "gamma", input.c);
    const std::vector<float> beta = any_factors(t, "beta", input.c);
    const std::vector<float> mean = any_reals(t, "mean", input.c);
    const std::vector<float> variance = any_reals(t, "variance", input.c, 0);
    run_any_norm<BatchNorm>(t, input, params, BatchNormWeights{gamma, beta, mean, variance});
  });
}

}  // namespace
}  // namespace lathe::test
