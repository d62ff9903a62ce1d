#include "lathe/reference/layer_norm.hpp"

#include <array>
#include <vector>

#include "harness/any_arguments.hpp"
#include "harness/norm_case.hpp"

namespace lathe::test {
namespace {

/// A gamma or a beta.
struct Shaped {
  Sizes shape{.c = 0};
  std::vector<float> values{};

  View<const F32, NHWC> view() const { return {values, shape}; }
};

Array by_layer(Case& t, const LayerNormParams& params, const Shaped& gamma, const Shaped& beta, const Array& x,
               const NormOutput& output = {}) {
  t.note(text("LayerNorm: over ", text_of(params.axes), ", gamma ", gamma.shape, ", beta ", beta.shape));
  return run_norm<LayerNorm>(t, x, output, params, gamma.view(), beta.view());
}

TEST_CASE("LayerNorm matches its definition", "[layer_norm]") {
  random_cases(68, compute_types(), [](Case& t) {
    const Axes axes = draw_axes(t);
    const Sizes shape = t.draw_shape(8'000, 150'000);
    const Array x = draw_norm_input(t, shape, axes.contains(Axis::c) ? shape.c : 1);
    Sizes factors;
    for (const Axis axis : NHWC::order) factors[axis] = axes.contains(axis) && t.chance(0.85) ? shape[axis] : 1;
    const auto draw = [&] {
      const Sizes drawn = t.pick({factors, factors, factors, Sizes{}, Sizes{.c = 0}});
      return Shaped{drawn, draw_reals(t, drawn.size())};
    };
    const NormOutput output = NormOutput::draw(t);
    const LayerNormParams params{axes, draw_epsilon(t), draw_fused(t, output.quantization)};
    const Shaped gamma = draw();
    by_layer(t, params, gamma, draw(), x, output);
  });
}

TEST_CASE("LayerNorm takes numbers of any size", "[layer_norm]") {
  random_cases(24, compute_types(), [](Case& t) {
    const Axes axes = draw_axes(t);
    const WildNorm wild(t, t.draw_shape(3'000, 100'000));
    Sizes factors;
    for (const Axis axis : NHWC::order) factors[axis] = axes.contains(axis) && t.chance(0.85) ? wild.x.shape[axis] : 1;
    const Shaped gamma{factors, wild.factors(factors.size())};
    by_layer(t, {axes, wild.epsilon}, gamma, {factors, wild.factors(factors.size())}, wild.x, wild.output);
  });
}

TEST_CASE("LayerNorm gives values worked out by hand", "[layer_norm]") {
  fixed_cases(compute_types(), [](Case& t) {
    const double tolerance = t.floating() ? 1e-4 : 1;
    // Each pixel's deviation with epsilon is 5.
    const Array pixels = filled(t.format, {1, 1, 2, 2}, {1, 7, 20, 14});
    expect_values(by_layer(t, {Axis::c, 16}, {{.c = 2}, {5, 10}}, {{.c = 2}, {20, 30}}, pixels), {17, 36, 23, 24},
                  tolerance);
    // Gamma's elements meet the same inputs in both layouts.
    const Array x = filled(t.format, {1, 1, 2, 2}, {1, 7, 7, 1});
    expect_values(by_layer(t, {Axis::w | Axis::c, 16}, {x.shape, {5, 10, 15, 20}}, {{}, {20}}, x), {17, 26, 29, 8},
                  tolerance);
  });
}

TEST_CASE("LayerNorm of constant values is beta", "[layer_norm]") {
  fixed_cases(float_types(), [](Case& t) {
    for (const int64_t channels : {3, 43, 701}) {
      const Sizes shape{1, 3, 7, channels};
      const Shaped gamma{{.c = channels}, draw_reals(t, channels)};
      expect_equal(by_layer(t, {}, gamma, {}, filled(t.format, shape, {-700.1})), Array(t.format, shape));
    }
  });
}

TEST_CASE("LayerNorm takes a list along one axis, and a view in either layout", "[layer_norm]") {
  Reference backend;
  std::array<float, 4> values{1, 7, 7, 1};
  const View<F32, NHWC> x(values, {.w = 2, .c = 2});
  const std::vector<float> list{5, 10};
  LayerNorm<F32, NHWC, Reference>(backend, {Axis::w, 16}, list)(backend, x, x);
  CHECK(values == std::array<float, 4>{-3, 3, 6, -6});

  values = {1, 7, 7, 1};
  std::array<float, 4> planar{5, 10, 15, 20};
  LayerNorm<F32, NHWC, Reference>(backend, {Axis::w | Axis::c, 16}, View<F32, NCHW>(planar, {.c = 2, .w = 2}))(backend,
                                                                                                               x, x);
  CHECK(values == std::array<float, 4>{-3, 9, 6, -12});

  CHECK(LayerNorm<F32, NHWC, Reference>::validate({Axis::w | Axis::c}, planar).message() ==
        "LayerNorm: over several axes gamma must be a view, which has a shape, got a list of 4");
}

TEST_CASE("LayerNorm refuses bad arguments and writes nothing", "[layer_norm]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array x = image(t.format, 1, {1, 2});
    Array y = x;
    const Shaped row{{.w = 3}, {1, 2, 3}};
    t.expect_refusal(
        "LayerNorm: along w input must have the size 3 of gamma and beta, got 2",
        suite().norm(t.format, LayerNormParams{Axis::w}, row.view(), row.view(), {x.quantization, y.quantization}),
        {in(x), out(y)});
    expect_error("gamma must have the size 1 along w, which is not normalised, got 3",
                 [&] { by_layer(t, {}, row, {}, x); });
    expect_error("beta must have the shape", [&] { by_layer(t, {Axis::w}, row, {{.w = 2}, {1, 2}}, x); });
    expect_error("axes must name at least one axis", [&] { by_layer(t, {Axes{}}, {}, {}, x); });
  });
}

TEST_CASE("LayerNorm with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const Sizes input = t.image();
    const LayerNormParams params{t.axes(), any_epsilon(t), t.activation(t.test.floating())};
    Sizes shape;
    for (const Axis axis : NHWC::order) {
      if (params.axes.contains(axis) && t.test.chance(0.8)) shape[axis] = input[axis];
      if (t.wild()) shape[axis] = t.test.between(0, 2);
      t.note("the factors' size", shape[axis]);
    }
    const std::vector<float> gamma = any_reals(t, "gamma", shape.size());
    const std::vector<float> beta = any_reals(t, "beta", shape.size() + 1);
    run_any_norm<LayerNorm>(t, input, params, View<const F32, NHWC>(gamma, shape),
                            View<const F32, NHWC>(beta, t.test.pick({shape, shape, Sizes{}, Sizes{0}})));
  });
}

}  // namespace
}  // namespace lathe::test
