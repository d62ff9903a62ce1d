#include "lathe/reference/resize.hpp"

#include <algorithm>
#include <optional>

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

Types resized_types() { return {Type::f32, Type::f16, Type::qasymm8, Type::qasymm8_signed, Type::u8}; }

/// Resizes, and checks the result against its definition.
Array resized(Case& t, const ResizeParams& params, const Array& x, std::optional<Quantization> quantization = {}) {
  t.note(text("resize: ", params.interpolation == Interpolation::nearest ? "nearest" : "bilinear", ", coordinates ",
              static_cast<int>(params.coordinates), ", rounding ", static_cast<int>(params.rounding), ", scale ",
              params.scale.h, " x ", params.scale.w));
  Array y(x.format, output_shape(params, x.shape), quantization.value_or(x.quantization));
  t.run(suite().bind(params), {in(x), out(y)});
  dispatch<F32, F16, QASYMM8, QASYMM8_SIGNED, U8>(
      x.format.type, [&]<class T>(T) { expect(y, reference::definition(params, x.view<T>(), y.view<T>())); });
  return y;
}

/// Returns the input's shape.
Sizes draw_resize(Case& t, ResizeParams& params) {
  const Sizes longer = t.draw_shape(5'000, 120'000);
  const int64_t factor = t.pick({0, 0, 0, 1, 2, 2, 3, 4});
  const auto shrink = [&](int64_t size) {
    return factor == 0 ? t.between(1, size) : std::max<int64_t>(size / factor, 1);
  };
  Sizes input = longer;
  params.size = {longer.h, longer.w};
  const bool grows = t.chance(0.7);
  (grows ? input.h : params.size.h) = shrink(longer.h);
  (grows != t.chance(0.1) ? input.w : params.size.w) = shrink(longer.w);
  params.coordinates = Coordinates{static_cast<std::uint8_t>(t.between(0, 4))};
  if (t.chance(0.2)) {
    const auto ratio = [&](int64_t to, int64_t from) {
      return static_cast<float>((static_cast<double>(to) + t.real(0.01, 0.99)) / static_cast<double>(from));
    };
    params.scale = {ratio(params.size.h, input.h), ratio(params.size.w, input.w)};
    if (t.chance(0.5)) params.size = 0;
  }
  return input;
}

TEST_CASE("resize matches its definition", "[resize]") {
  random_cases(90, compute_types(), [](Case& t) {
    ResizeParams params{Interpolation::bilinear};
    if (t.chance(0.35)) params = {.rounding = Rounding{static_cast<std::uint8_t>(t.between(0, 3))}};
    const Array x = t.draw_input(draw_resize(t, params));
    resized(t, params, x, t.chance(0.5) ? x.quantization : t.requantization(t.format.type, x.quantization));
  });
}

TEST_CASE("resize gives U8 the bytes of QASYMM8", "[resize]") {
  random_cases(20, {Type::u8}, [](Case& t) {
    ResizeParams params{t.pick({Interpolation::nearest, Interpolation::bilinear})};
    const Array x = t.draw_input(draw_resize(t, params));
    Array quantized({Type::qasymm8, t.format.order}, x.shape, t.quantization(Type::qasymm8));
    std::copy_n(x.bytes(), x.size(), quantized.bytes());
    expect_equal(resized(t, params, x), resized(t, params, quantized));
  });
}

TEST_CASE("resize: 8-bit bilinear results are within 0.52 steps of the exact ones", "[resize]") {
  random_cases(2, quantized_types(), [](Case& t) {
    const ResizeParams params{Interpolation::bilinear, {t.between(20, 40), t.between(20, 40)}};
    const Array x = t.array(t.format, {1, 7, 9, 3}, {1, 0}, t.pick({Data::spread, Data::extreme}));
    Array real({Type::f32}, x.shape);
    for (int64_t i = 0; i < x.size(); ++i) real.set(i, x.get(i));
    const Array y = resized(t, params, x);
    const auto exact = reference::definition(params, real.view<F32>(), Descriptor<F32, NHWC>{y.shape});
    expect(y, {y.shape, [&](const Position& p) { return reference::Expected{exact(p).value, 0.52}; }});
  });
}

/// Checks a line of pixels, both as a row and as a column.
void expect_resized(Case& t, ResizeParams params, const Values& line, const Values& expected) {
  const float scale = params.scale.w;
  params.size = {1, std::ssize(expected)};
  if (scale != 0) params.scale = {1, scale};
  expect_pixels(resized(t, params, image(t.format, 1, line)), expected);
  params.size = {std::ssize(expected), 1};
  if (scale != 0) params.scale = {scale, 1};
  expect_pixels(resized(t, params, image(t.format, std::ssize(line), line)), expected);
}

TEST_CASE("resize: bilinear values worked out by hand", "[resize]") {
  fixed_cases(resized_types(), [](Case& t) {
    const auto rule = [](Coordinates coordinates, float scale = 0) {
      return ResizeParams{.interpolation = Interpolation::bilinear, .scale = scale, .coordinates = coordinates};
    };
    expect_resized(t, rule(Coordinates::half_pixel), {0, 80}, {0, 20, 60, 80});
    expect_resized(t, rule(Coordinates::asymmetric), {0, 80}, {0, 40, 80, 80});
    expect_resized(t, rule(Coordinates::align_corners), {0, 80}, {0, 20, 40, 60, 80});
    expect_resized(t, rule(Coordinates::half_pixel), {0, 80}, {40});
    // PyTorch's exporter names a rounding for every mode.
    expect_resized(t, {.interpolation = Interpolation::bilinear, .rounding = Rounding::floor}, {0, 80}, {40});
    expect_resized(t, rule(Coordinates::pytorch_half_pixel), {0, 80}, {0});
    expect_resized(t, rule(Coordinates::align_corners), {0, 80}, {0});
    // Five cells at a scale of 1/2 are two and a half, so the sizes alone would give other coordinates.
    expect_resized(t, rule(Coordinates::half_pixel, 0.5F), {0, 10, 20, 30, 40}, {5, 25});
    expect_resized(t, rule(Coordinates::align_corners, 0.75F), {0, 10, 20, 30}, {0, 15, 30});
    expect_pixels(
        resized(t, {Interpolation::bilinear, 3, 0, Coordinates::align_corners}, image(t.format, 2, {0, 4, 8, 20})),
        {0, 2, 4, 4, 8, 12, 8, 14, 20});
  });
  fixed_cases(float_types(), [](Case& t) {
    expect_resized(t, {Interpolation::bilinear, 0, 0, Coordinates::asymmetric}, {1, inf, 2, nan},
                   {1, inf, inf, inf, 2, nan, nan, nan});
  });
  fixed_cases({Type::qasymm8_signed}, [](Case& t) {  // Ties go up.
    expect_resized(t, {Interpolation::bilinear, 0, 0, Coordinates::align_corners}, {-128, 127, 126},
                   {-128, 0, 127, 127, 126});
  });
}

TEST_CASE("resize: nearest values worked out by hand", "[resize]") {
  fixed_cases(resized_types(), [](Case& t) {
    const auto rule = [](Coordinates coordinates, Rounding rounding) {
      return ResizeParams{.coordinates = coordinates, .rounding = rounding};
    };
    const Values line{1, 2, 3};
    expect_resized(t, {}, line, {1, 1, 2, 2, 3, 3});
    expect_resized(t, rule(Coordinates::asymmetric, Rounding::half_up), line, {1, 2, 2, 3, 3, 3});
    expect_resized(t, rule(Coordinates::asymmetric, Rounding::half_down), line, {1, 1, 2, 2, 3, 3});
    expect_resized(t, rule(Coordinates::align_corners, Rounding::floor), line, {1, 1, 2, 3});
    expect_resized(t, rule(Coordinates::align_corners, Rounding::ceil), line, {1, 2, 3, 3});
    expect_resized(t, rule(Coordinates::tf_half_pixel_for_nn, Rounding::half_down), {1, 2, 3, 4}, {2, 4});
    // The middle cell lies exactly between two, although 2 / 49 is no binary fraction.
    Values halves(49, 2);
    std::fill_n(halves.begin(), 24, 1);
    expect_resized(t, {}, {1, 2}, halves);
  });
}

TEST_CASE("resize by a scale gives what ONNX Runtime 1.32 gives", "[resize][cases]") {
  const auto size = [](int64_t input, float scale) {
    return output_shape(ResizeParams{.scale = scale}, Sizes{1, input, input, 1}).w;
  };
  CHECK(size(640, 0.7F) == 448);
  CHECK(size(640, 0.9F) == 576);
  CHECK(size(3, 10.0F / 3) == 10);
  CHECK(size(9, 0.5F) == 4);

  fixed_cases(compute_types(), [](Case& t) {
    using enum Coordinates;
    const auto picks = [&](int input, float scale, Coordinates coordinates, Rounding rounding, const Values& cells) {
      expect_resized(t, {.scale = scale, .coordinates = coordinates, .rounding = rounding}, sequence(0, input - 1),
                     cells);
    };
    picks(12, 1.0F / 3, asymmetric, Rounding::floor, {0, 3, 6, 9});
    picks(12, 1.0F / 3, asymmetric, Rounding::ceil, {0, 3, 6, 9});
    picks(10, 0.7F, asymmetric, Rounding::ceil, {0, 2, 3, 5, 6, 8, 9});
    picks(20, 0.3F, half_pixel, Rounding::half_up, {1, 5, 8, 11, 15, 18});
    picks(20, 0.3F, half_pixel, Rounding::half_down, {1, 4, 8, 11, 14, 18});
    picks(10, 0.6F, pytorch_half_pixel, Rounding::half_down, {0, 2, 4, 5, 7, 9});
    picks(10, 0.6F, tf_half_pixel_for_nn, Rounding::half_up, {1, 3, 4, 6, 8, 9});
    picks(9, 0.5F, align_corners, Rounding::half_up, {0, 3, 5, 8});
    expect_resized(t, {Interpolation::bilinear, 0, 0.5F, align_corners}, sequence(0, 24, 3), {0, 8, 16, 24});

    // An axis with the scale 1 stays as it is, and so does an image that keeps its size.
    const Array row = image(t.format, 1, {0, 1, 2, 3, 4});
    expect_pixels(resized(t, {{}, 0, {2, 1}, tf_half_pixel_for_nn, Rounding::ceil}, row),
                  {0, 1, 2, 3, 4, 0, 1, 2, 3, 4});
    expect_pixels(resized(t, {.scale = {1, 1.1F}, .rounding = Rounding::floor}, row), {0, 1, 2, 3, 4});
    expect_pixels(resized(t, {.scale = {2, 1.1F}, .rounding = Rounding::floor}, row), {0, 0, 1, 2, 3, 0, 0, 1, 2, 3});
  });
}

TEST_CASE("resize into another quantisation", "[resize]") {
  fixed_cases(quantized_types(), [](Case& t) {
    const Array x = image(t.format, 1, {10, 11}, {1, 10});
    const Quantization finer{0.125F, 3};
    expect_pixels(resized(t, {.size = {1, 4}}, x, finer), {3, 3, 11, 11});
    expect_pixels(resized(t, {Interpolation::bilinear, {1, 4}}, x, finer), {3, 5, 9, 11});
  });
}

TEST_CASE("resize refuses bad arguments and writes nothing", "[resize]") {
  fixed_cases({Type::qasymm8}, [](Case& t) {
    const Array x(t.format, {1, 2, 2, 1});
    Array y(t.format, {1, 4, 4, 1});
    const auto refuses = [&](std::string_view reason, const ResizeParams& params) {
      t.expect_refusal(reason, suite().bind(params), {in(x), out(y)});
    };
    refuses("resize: size or scale must be given", {});
    refuses("the output's size must be from 1 to 2147483647, got 4x0", {.size = {4, 0}});
    refuses("the output's size must be from 1", {.scale = 0.25F});
    refuses("the output's size must be from 1", {.scale = 1e30F});
    refuses("the width needs a positive, finite, normal scale", {.size = 4, .scale = {2, static_cast<float>(nan)}});
    refuses("output must have the shape", {.scale = 3});
  });
}

TEST_CASE("resize with any arguments", "[any_arguments]") {
  trials(resized_types(), [](Trial& t) {
    ResizeParams params{t.choice("interpolation", Interpolation::bilinear)};
    const auto scale = [&](const char* name) { return t.real(name, t.test.pick({0.5F, 1.0F, 1.3F, 2.0F})); };
    if (t.test.chance(0.7)) params.size = {t.number("size.h", 1, 7), t.number("size.w", 1, 9)};
    if (params.size == 0 || t.test.chance(0.3)) params.scale = {scale("scale.h"), scale("scale.w")};
    params.coordinates = t.choice("coordinates", Coordinates::tf_half_pixel_for_nn);
    if (params.interpolation == Interpolation::nearest || t.wild())
      params.rounding = t.choice("rounding", Rounding::ceil);
    const Slot x = t.input(t.format, t.image());
    t.output(t.format, shape_or_any(params, x.shape), x.quantization);
    t.run([&](const Suite& on) { return on.bind(params); }, unary(t, params));
  });
}

}  // namespace
}  // namespace lathe::test
