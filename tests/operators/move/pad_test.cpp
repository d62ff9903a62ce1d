#include "lathe/reference/pad.hpp"

#include <algorithm>
#include <optional>

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

Array padded(Case& t, const PadParams& params, const Array& x, std::optional<Quantization> quantization = {}) {
  t.note(text("pad: mode ", static_cast<int>(params.mode), ", before ", params.before, ", after ", params.after));
  Array y(x.format, output_shape(params, x.shape), quantization.value_or(x.quantization));
  t.run(suite().bind(params), {in(x), out(y)});
  return y;
}

TEST_CASE("pad matches its definition", "[pad]") {
  random_cases(70, {Type::f32, Type::s16, Type::qasymm8_signed}, [](Case& t) {
    PadParams params{
        t.pick({Border::constant, Border::constant, Border::replicate, Border::reflect, Border::symmetric})};
    const Sizes shape = t.draw_shape(2'000, 150'000);
    for (const Axis axis : NHWC::order) {
      if (t.chance(axis == Axis::h || axis == Axis::w ? 0.2 : 0.75)) continue;
      const int64_t most = axis == Axis::n || t.large ? 1 : t.pick({2, 2, 4, 9});
      const int64_t crop = t.chance(0.3) ? std::min(shape[axis], 2 * most) : 0;
      params.before[axis] = t.between(-crop, most);
      params.after[axis] = t.between(-crop - std::min<int64_t>(params.before[axis], 0), most);
    }
    if (params.mode == Border::constant) params.value = StoredValue{static_cast<std::int32_t>(t.between(-128, 127))};
    const Array x = t.draw_input(shape);
    const Array y = padded(t, params, x, t.requantization(t.format.type, x.quantization));
    dispatch<F32, S16, QASYMM8_SIGNED>(
        t.format.type, [&]<class T>(T) { expect(y, reference::definition(params, x.view<T>(), y.view<T>())); });
  });
}

TEST_CASE("pad gives values worked out by hand", "[pad]") {
  fixed_cases(element_types(), [](Case& t) {
    for (const Axis axis : NHWC::order) {
      Sizes shape;
      shape[axis] = 3;
      const auto expect_line = [&](PadParams params, const Values& expected) {
        params.before[axis] = 2;
        params.after[axis] = 4;
        expect_values(padded(t, params, filled(t.format, shape, {1, 2, 3})), expected);
      };
      expect_line({.value = StoredValue{9}}, {9, 9, 1, 2, 3, 9, 9, 9, 9});
      expect_line({Border::replicate}, {1, 1, 1, 2, 3, 3, 3, 3, 3});
      expect_line({Border::reflect}, {3, 2, 1, 2, 3, 2, 1, 2, 3});
      expect_line({Border::symmetric}, {2, 1, 1, 2, 3, 3, 2, 1, 1});
    }
    expect_pixels(padded(t, {Border::reflect, {.h = 1, .w = 1}}, image(t.format, 2, {1, 2, 3, 4})),
                  {4, 3, 4, 2, 1, 2, 4, 3, 4});
    expect_values(padded(t, {.after = {.w = 2}, .value = StoredValue{7}}, Array(t.format, {1, 1, 0, 1})), {7, 7});
    t.placement = Placement::far;
    expect_pixels(padded(t, {Border::reflect, {.h = 1}}, image(t.format, 3, {1, 2, 3})), {2, 1, 2, 3});
  });
  fixed_cases(quantized_types(), [](Case& t) {
    const Array x = image(t.format, 1, {1}, {0.5F, 100});
    expect_pixels(padded(t, {.before = {.w = 1}}, x), {100, 1});
    expect_pixels(padded(t, {.before = {.w = 1}, .value = RealValue{3}}, x), {106, 1});
    // The value is quantised for the output alone: the input's steps are too coarse for it.
    const Array near = image(t.format, 1, {99}, x.quantization);
    const Quantization finer{0.125F, 10};
    expect_pixels(padded(t, {.before = {.w = 1}, .value = RealValue{0.125F}}, near, finer), {11, 6});
    expect_pixels(padded(t, {Border::replicate, {.w = 1}}, near, finer), {6, 6});
  });
}

TEST_CASE("pad crops by negative widths", "[pad][cases]") {
  fixed_cases(element_types(), [](Case& t) {
    for (const Axis axis : NHWC::order) {
      Sizes shape;
      shape[axis] = 4;
      const auto expect_line = [&](Border mode, int64_t before, int64_t after, const Values& expected) {
        PadParams params{mode};
        params.before[axis] = before;
        params.after[axis] = after;
        expect_values(padded(t, params, filled(t.format, shape, {1, 2, 3, 4})), expected);
      };
      expect_line(Border::constant, -1, 2, {2, 3, 4, 0, 0});
      expect_line(Border::constant, -1, -1, {2, 3});
      expect_line(Border::constant, -4, 2, {0, 0});
      expect_line(Border::constant, -2, -2, {});
      expect_line(Border::replicate, 2, -2, {1, 1, 1, 2});
      expect_line(Border::reflect, -1, 2, {2, 3, 4, 3, 2});
      expect_line(Border::symmetric, 2, -1, {2, 1, 1, 2, 3});
      // ONNX Runtime refuses these two, and PyTorch reads the cells that are cropped.
      expect_line(Border::reflect, -2, 3, {3, 4, 3, 2, 1});
      expect_line(Border::replicate, -4, 2, {4, 4});
    }
  });
}

TEST_CASE("pad refuses bad arguments and writes nothing", "[pad]") {
  fixed_cases({Type::qasymm8}, [](Case& t) {
    const Array x = filled(t.format, {1, 1, 2, 1}, {1, 2});
    Array y(t.format, {1, 1, 3, 1});
    const auto refuses = [&](std::string_view reason, const PadParams& params) {
      t.expect_refusal(reason, suite().bind(params), {in(x), out(y)});
    };
    refuses("pad: cannot crop 3 cells along w, where the input has 2", {.before = {.w = -3}, .after = {.w = 4}});
    refuses("cannot crop 3 cells along w", {.before = {.w = -1}, .after = {.w = -2}});
    refuses("before and after must be from -2147483647 to 2147483647, got 0 and 2147483648 along c",
            {.after = {.c = int64_t{1} << 31}});
    refuses("output must have the shape", {.after = {.h = 1}});
    refuses("output has more than 2^46 elements", {.after = {1 << 30, 1 << 30, 1 << 30, 1 << 30}});
    refuses("value is for a constant border alone", {Border::reflect, {.w = 1}, {}, StoredValue{1}});
    t.expect_refusal("input is empty along w", suite().bind(PadParams{Border::replicate, {.w = 3}}),
                     {in(Array(t.format, {1, 1, 0, 1})), out(y)});
    Array same = x;
    t.expect_refusal("output must not overlap input", suite().bind(PadParams{}), {in(x), out(same, 0)});
  });
}

TEST_CASE("pad with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    PadParams params{t.choice("mode", Border::symmetric)};
    for (const Axis axis : NHWC::order) {
      params.before[axis] = t.number("before", t.test.pick({0, 0, 0, 0, 1, 3}));
      params.after[axis] = t.number("after", t.test.pick({0, 0, 0, 0, 1, 2}));
    }
    params.value = any_border_value(t, params.mode);
    run_mover(t, params, t.image());
  });
}

}  // namespace
}  // namespace lathe::test
