#include "lathe/reference/fill_border.hpp"

#include <array>

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

/// Fills a border, and checks the image against its definition.
Array bordered(Case& t, const FillBorderParams& params, const Array& x) {
  constexpr std::array modes{"constant", "replicate", "reflect", "symmetric"};
  const Padding& widths = params.widths;
  t.note(text("fill_border: ", modes.at(static_cast<std::size_t>(params.mode)), ", top ", widths.top, ", bottom ",
              widths.bottom, ", left ", widths.left, ", right ", widths.right));
  Array y = x;
  t.run(suite().bind(params), {in_out(x, y)});
  with_element_type(x.format.type, [&]<class T>(T) { expect(y, reference::definition(params, x.view<T>())); });
  return y;
}

TEST_CASE("fill_border matches its definition", "[fill_border]") {
  random_cases(50, element_types(), [](Case& t) {
    const auto width = [&] { return t.chance(0.2) ? 0 : t.size(t.chance(0.8) ? 3 : 36); };
    FillBorderParams params{t.pick({Border::constant, Border::replicate, Border::reflect, Border::symmetric}),
                            {.top = width() % 9, .bottom = width() % 9, .left = width(), .right = width()}};
    Sizes shape = t.draw_shape(2'000, 100'000);
    shape.c = std::min<int64_t>(shape.c, 130);
    if (params.mode == Border::constant) {
      params.value = StoredValue{static_cast<std::int32_t>(t.between(0, 127))};
      if ((t.floating() || t.quantized()) && t.chance(0.5)) params.value = RealValue{static_cast<float>(t.real(-9, 9))};
      if (t.chance(0.1)) shape[t.pick({Axis::h, Axis::w})] = 0;  // No interior.
    }
    shape.h += params.widths.top + params.widths.bottom;
    shape.w += params.widths.left + params.widths.right;
    bordered(t, params, t.array(t.format, shape, t.quantization(t.format.type), Data::spread));
  });
}

TEST_CASE("fill_border: reflection", "[fill_border][cases]") {
  fixed_cases(element_types(), [](Case& t) {
    const Values row{0, 0, 1, 2, 3, 0, 0};
    const auto expect_row = [&](Border mode, const Values& expected) {
      expect_pixels(bordered(t, {mode, {.left = 2, .right = 2}}, image(t.format, 1, row)), expected);
      expect_pixels(bordered(t, {mode, {.top = 2, .bottom = 2}}, image(t.format, 7, row)), expected);
    };
    expect_row(Border::reflect, {3, 2, 1, 2, 3, 2, 1});
    expect_row(Border::symmetric, {2, 1, 1, 2, 3, 3, 2});
    expect_row(Border::replicate, {1, 1, 1, 2, 3, 3, 3});
  });
}

TEST_CASE("fill_border fills corners, and goes on reflecting", "[fill_border]") {
  fixed_cases(element_types(), [](Case& t) {
    const Array corner = image(t.format, 3, {0, 0, 0, 0, 1, 2, 0, 3, 4});
    expect_pixels(bordered(t, {Border::reflect, {.top = 1, .left = 1}}, corner), {4, 3, 4, 2, 1, 2, 4, 3, 4});
    const Array row = image(t.format, 1, {1, 2, 0, 0, 0, 0, 0});
    expect_pixels(bordered(t, {Border::reflect, {.right = 5}}, row), {1, 2, 1, 2, 1, 2, 1});
    expect_pixels(bordered(t, {Border::symmetric, {.right = 5}}, row), {1, 2, 2, 1, 1, 2, 2});
    t.placement = Placement::far;
    expect_pixels(bordered(t, {Border::reflect, {.top = 1}}, image(t.format, 3, {0, 1, 2})), {2, 1, 2});
  });
}

TEST_CASE("fill_border tells a real constant from a stored one", "[fill_border]") {
  fixed_cases(quantized_types(), [](Case& t) {
    const Array x = image(t.format, 1, {1, 2}, {0.5F, 100});
    expect_pixels(bordered(t, {.widths = {.left = 1}}, x), {100, 2});
    expect_pixels(bordered(t, {.widths = {.left = 1}, .value = RealValue{3}}, x), {106, 2});
    expect_pixels(bordered(t, {.widths = {.left = 1}, .value = StoredValue{3}}, x), {3, 2});
  });
}

TEST_CASE("fill_border refuses bad arguments and writes nothing", "[fill_border]") {
  fixed_cases({Type::qasymm8, Type::u8}, [](Case& t) {
    Array x = image(t.format, 1, {1, 2});
    const auto refuses = [&](std::string_view reason, const FillBorderParams& params) {
      t.expect_refusal(reason, suite().bind(params), {in_out(x, x)});
    };
    refuses("fill_border: image must be at least 1x3 for these widths, got 1x2", {Border::replicate, {.left = 2}});
    refuses("value must be an integer from 0 to 255, got 256", {Border::constant, {.left = 1}, StoredValue{256}});
    refuses("value is for a constant border alone", {Border::reflect, {.left = 1}, StoredValue{1}});
    refuses("widths must be given by sides", {Border::constant, Padding::same()});
  });
}

TEST_CASE("fill_border with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    const Border mode = t.choice("mode", Border::symmetric);
    const FillBorderParams params{mode, t.padding(), any_border_value(t, mode)};
    const Sizes inner = t.image();
    t.in_out(t.format, {inner.n, inner.h + 2, inner.w + 2, inner.c});
    t.run([&](const Suite& on) { return on.bind(params); });
  });
}

}  // namespace
}  // namespace lathe::test
