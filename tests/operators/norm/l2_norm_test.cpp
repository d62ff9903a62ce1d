#include "lathe/reference/l2_norm.hpp"

#include "harness/any_arguments.hpp"
#include "harness/norm_case.hpp"

namespace lathe::test {
namespace {

/// Runs an L2 norm, and checks it against its definition.
Array unit_vectors(Case& t, const L2NormParams& params, const Array& x, const NormOutput& output = {}) {
  t.note(text("l2_norm: over ", text_of(params.axes), ", epsilon ", params.epsilon));
  Array y(x.format, x.shape, output.quantization);
  t.run(suite().bind(params), {in(x), output.in_place ? out(y, 0) : out(y)});
  with_compute_type(x.format.type, [&]<class T>(T) {
    expect(y, reference::definition(params, x.view<T>(), y.view<T>()));
    if constexpr (QuantizedType<T>)
      expect_real<T>({detail::l2_norm_spec(params, x.quantization, y.quantization), {1}, {0}}, x, y);
  });
  return y;
}

TEST_CASE("l2_norm matches its definition", "[l2_norm]") {
  random_cases(24, compute_types(), [](Case& t) {
    const L2NormParams params{draw_axes(t), t.pick({1e-12F, 1e-12F, 1e-3F, 50.0F})};
    const Array x = draw_norm_input(t, t.draw_shape(8'000, 100'000), 1);
    NormOutput output = NormOutput::draw(t);
    output.quantization.scale /= 32;
    unit_vectors(t, params, x, output);
  });
}

TEST_CASE("l2_norm takes numbers of any size", "[l2_norm]") {
  random_cases(16, compute_types(), [](Case& t) {
    WildNorm wild(t, t.draw_shape(3'000, 100'000));
    if (t.quantized() && t.chance(0.7)) wild.output.quantization.scale = static_cast<float>(t.magnitude(1e-6, 0.1));
    unit_vectors(t, {draw_axes(t), wild.epsilon}, wild.x, wild.output);
  });
}

TEST_CASE("l2_norm: squares may overflow or underflow, and epsilon be 0", "[l2_norm][cases]") {
  fixed_cases({Type::f32}, [](Case& t) {
    for (const double size : {1e20, 8e37, 1e-25, 1e-37}) {
      expect_pixels(unit_vectors(t, {Axis::w, 0}, image(t.format, 1, {3 * size, -4 * size})), {0.6, -0.8}, 1e-5);
    }
  });
  fixed_cases(compute_types(),
              [](Case& t) { expect_pixels(unit_vectors(t, {Axis::w, 0}, image(t.format, 1, {0, 0})), {0, 0}); });
}

TEST_CASE("l2_norm gives values worked out by hand", "[l2_norm]") {
  fixed_cases(float_types(), [](Case& t) {
    expect_pixels(unit_vectors(t, {Axis::w}, image(t.format, 1, {3000, -4000})), {0.6, -0.8}, 3e-4);
    expect_pixels(unit_vectors(t, {Axis::w}, image(t.format, 1, {0, 0})), {0, 0});
    expect_pixels(unit_vectors(t, {Axis::w, 64}, image(t.format, 1, {3, -4})), {0.375, -0.5}, 1e-6);
    expect_pixels(unit_vectors(t, {Axis::w}, image(t.format, 1, {inf, 1})), {nan, nan});
  });
  fixed_cases(quantized_types(), [](Case& t) {
    expect_pixels(unit_vectors(t, {Axis::w}, image(t.format, 1, {80, 10}, {0.1F, 50}), {{0.02F, 60}}), {90, 20}, 1);
  });
}

TEST_CASE("l2_norm refuses bad arguments and writes nothing", "[l2_norm]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array x = image(t.format, 1, {1, 2});
    Array y = x;
    t.expect_refusal("l2_norm: epsilon must be finite and not negative", suite().bind(L2NormParams{.epsilon = -1}),
                     {in(x), out(y)});
    t.expect_refusal("l2_norm: axes must name at least one axis", suite().bind(L2NormParams{Axes{}}), {in(x), out(y)});
  });
}

TEST_CASE("l2_norm with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const L2NormParams params{t.axes(), any_epsilon(t)};
    t.output(t.format, t.input(t.format, t.image()).shape);
    t.run([&](const Suite& on) { return on.bind(params); },
          [&](Arrays arrays) {
            return with_compute_type(t.format.type, [&]<class T>(T) {
              return reference::definition(params, arrays[0].view<T>(), arrays[1].view<T>());
            });
          });
  });
}

}  // namespace
}  // namespace lathe::test
