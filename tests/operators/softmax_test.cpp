#include "lathe/reference/softmax.hpp"

#include <numbers>

#include "harness/case.hpp"

namespace lathe::test {
namespace {

/// Runs a softmax, and checks it against its definition.
Array soft(Case& t, const SoftmaxParams& params, const Array& x, std::int32_t zero_point = 0, bool in_place = false) {
  t.note(text("softmax: over ", detail::name_of(params.axis), ", beta ", params.beta));
  Array y(x.format, x.shape, {0x1p-8F, zero_point});
  t.run(suite().softmax(params), {in(x), in_place ? out(y, 0) : out(y)});
  with_compute_type(x.format.type,
                    [&]<class T>(T) { expect(y, reference::definition(params, x.view<T>(), y.view<T>())); });
  return y;
}

TEST_CASE("softmax matches its definition", "[softmax]") {
  random_cases(80, compute_types(), [](Case& t) {
    const SoftmaxParams params{t.pick({Axis::n, Axis::h, Axis::w, Axis::w, Axis::c, Axis::c, Axis::c}),
                               t.chance(0.5) ? 1 : static_cast<float>(t.magnitude(0.05, 20))};
    const Array x = t.draw_input(t.draw_shape(8'000, 150'000));
    const std::int32_t zero_point =
        t.chance(0.7) ? info(t.format.type).range.lower : t.quantization(t.format.type).zero_point;
    soft(t, params, x, zero_point, t.chance(0.3));
  });
}

TEST_CASE("softmax gives values worked out by hand", "[softmax]") {
  const float ln2 = std::numbers::ln2_v<float>;
  fixed_cases(float_types(), [&](Case& t) {
    const SoftmaxParams params{Axis::w, ln2};
    expect_pixels(soft(t, params, image(t.format, 1, {1000, 1000, 1001, 1002})), {0.125, 0.125, 0.25, 0.5}, 2e-6);
    expect_pixels(soft(t, params, image(t.format, 1, {-inf, -60000, 7})), {0, 0, 1}, 1e-6);
    expect_pixels(soft(t, params, image(t.format, 1, {1, nan, 2})), {nan, nan, nan});
  });
  fixed_cases(quantized_types(), [&](Case& t) {
    const std::int32_t zero = info(t.format.type).range.lower;
    const auto above_zero = [&](Values steps) {
      for (double& step : steps) step += zero;
      return steps;
    };
    expect_pixels(soft(t, {Axis::w, 2}, image(t.format, 1, {9, 9, 10, 11}, {ln2 / 2, 3}), zero),
                  above_zero({32, 32, 64, 128}));
    expect_pixels(soft(t, {Axis::w}, image(t.format, 1, {0, 100}), zero), above_zero({0, 255}));
    // 256 / 512 is a tie, which goes up.
    expect_values(soft(t, {}, Array(t.format, {1, 1, 1, 512}), zero), above_zero(Values(512, 1)));
    expect_values(soft(t, {}, Array(t.format, {1, 1, 1, 513}), zero), above_zero(Values(513, 0)));
  });
}

TEST_CASE("softmax refuses bad arguments and writes nothing", "[softmax]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array x = image(t.format, 1, {1, 2});
    Array y = x;
    t.expect_refusal("softmax: beta must be positive and finite, got -1", suite().softmax({.beta = -1}),
                     {in(x), out(y)});
    if (t.quantized())
      t.expect_refusal("output must have the scale 1/256, got 1", suite().softmax({}), {in(x), out(y)});
  });
}

}  // namespace
}  // namespace lathe::test
