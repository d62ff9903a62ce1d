#include "lathe/reference/rms_norm.hpp"

#include <cfloat>
#include <vector>

#include "harness/any_arguments.hpp"
#include "harness/norm_case.hpp"

namespace lathe::test {
namespace {

Array by_root_mean_square(Case& t, const RmsNormParams& params, const std::vector<float>& gamma, const Array& x,
                          bool in_place = false) {
  t.note(text("RmsNorm: over ", text_of(params.axes), ", epsilon ", params.epsilon, ", ", params.activation));
  const View<const F32, NHWC> factors(gamma, {.c = std::ssize(gamma)});
  const View<const F32, NHWC> none(std::span<const float>(), {.c = 0});
  Array y(x.format, x.shape);
  t.run(suite().norm(x.format, params, factors, none, {}), {in(x), in_place ? out(y, 0) : out(y)});
  dispatch<F32, F16>(x.format.type, [&]<class T>(T) {
    Reference backend;
    expect(y, reference::definition(RmsNorm<T, NHWC, Reference>(backend, params, factors), x.view<T>(), y.view<T>()));
  });
  return y;
}

TEST_CASE("RmsNorm matches its definition", "[rms_norm]") {
  random_cases(40, float_types(), [](Case& t) {
    const RmsNormParams params{t.chance(0.5) ? Axis::c : draw_axes(t), draw_epsilon(t), draw_fused(t, {})};
    const Array x = draw_norm_input(t, t.draw_shape(8'000, 150'000), 1);
    const std::vector<float> gamma = draw_factors(t, params.axes.contains(Axis::c) ? x.shape.c : 1);
    by_root_mean_square(t, params, gamma, x, t.chance(0.3));
  });
}

TEST_CASE("RmsNorm takes numbers of any size", "[rms_norm]") {
  random_cases(24, float_types(), [](Case& t) {
    const WildNorm wild(t, t.draw_shape(3'000, 100'000));
    by_root_mean_square(t, {Axis::c, wild.epsilon}, wild.factors(wild.x.shape.c), wild.x);
  });
}

TEST_CASE("RmsNorm: a large gamma lifts a quotient that F32 could not hold", "[rms_norm]") {
  fixed_cases({Type::f32}, [](Case& t) {
    const Array x = filled(t.format, {.c = 2}, {1e-36, -2e-36});
    expect_values(by_root_mean_square(t, {Axis::c, 1e30F}, {1e28F, 1e27F}, x), {1e-23, -2e-24}, 1e-28);
    expect_values(by_root_mean_square(t, {Axis::c, FLT_MAX}, {0x1p99F}, x), {0x1p35 * 1e-36, 0x1p35 * -2e-36}, 1e-30);
  });
}

TEST_CASE("RmsNorm gives values worked out by hand", "[rms_norm]") {
  fixed_cases(float_types(), [](Case& t) {
    expect_pixels(by_root_mean_square(t, {Axis::w, 0}, {10}, image(t.format, 1, {1, -7})), {2, -14}, 1e-4);
    expect_pixels(by_root_mean_square(t, {Axis::w, 75}, {}, image(t.format, 1, {5, 5})), {0.5, 0.5}, 1e-5);
    expect_pixels(by_root_mean_square(t, {Axis::w, 0}, {}, image(t.format, 1, {0, 0})), {0, 0});
    expect_error("RmsNorm: epsilon must be finite",
                 [&] { by_root_mean_square(t, {.epsilon = -1}, {}, image(t.format, 1, {1})); });
  });
}

}  // namespace
}  // namespace lathe::test
