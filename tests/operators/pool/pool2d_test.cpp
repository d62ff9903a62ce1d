#include "lathe/reference/pool2d.hpp"

#include <array>
#include <optional>

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

constexpr Pool2dParams global_average{.kind = Pool::average, .global = true};

/// Runs a pool, and checks it against its definition.
Array pool(Case& t, const Pool2dParams& params, const Array& x, std::optional<Quantization> quantization = {},
           Array* indices = nullptr) {
  constexpr std::array kinds{"max", "average", "l2"};
  t.note(text("pool2d: ", kinds.at(static_cast<std::size_t>(params.kind)), ", ",
              WindowParams{params.window, params.stride, params.padding, params.dilation},
              params.count_padding ? ", counted" : "", params.ceil_mode ? ", ceil" : "",
              params.global ? ", global" : ""));
  Array y(x.format, output_shape(params, x.shape), quantization.value_or(x.quantization));
  Arguments arguments{in(x), out(y)};
  if (indices != nullptr) arguments.push_back(out(*indices = Array({Type::s32, x.format.order}, y.shape)));
  t.run(suite().bind(params), arguments);
  with_compute_type(x.format.type, [&]<class T>(T) {
    expect(y, reference::definition(params, x.view<T>(), y.view<T>()));
    if (indices != nullptr) expect(*indices, reference::definition(params, x.view<T>(), indices->view<S32>()));
  });
  return y;
}

bool is_accepted(const Pool2dParams& params, const Sizes& input) {
  detail::Check check("pool2d");
  detail::resolve_window(check, params, input);
  return check.ok();
}

TEST_CASE("pool2d matches its definition", "[pool2d]") {
  random_cases(200, compute_types(), [](Case& t) {
    const Pool kind = t.floating() && t.chance(0.15) ? Pool::l2 : t.pick({Pool::max, Pool::average});
    Pool2dParams params{.kind = kind, .global = true};
    Sizes input = t.draw_shape(20'000, 400'000);
    while (t.chance(0.85) || !is_accepted(params, input)) {
      WindowParams window = t.window({2, 2, 2, 3, 3, 3, 3, 5, 7, 9, 13});
      if (t.chance(0.03)) window.size = {t.between(14, 24), t.between(14, 24)};  // Past 16-bit sums.
      if (t.chance(0.1)) window.stride = window.size;
      const int64_t cost = window.size.h * window.size.w + 3 * window.stride.h * window.stride.w + 20;
      params = {kind, window.size, window.stride, window.padding, window.dilation, t.chance(0.4), t.chance(0.3)};
      input = t.input_for(window, t.draw_shape(300'000 / cost, 4'000'000 / cost));
      if (is_accepted(params, input)) break;
    }
    const Array x = t.draw_input(input);
    const Quantization output = t.requantization(t.format.type, x.quantization);
    Array indices;
    pool(t, params, x, output, kind == Pool::max && t.chance(0.3) ? &indices : nullptr);
  });
}

TEST_CASE("pool2d with the windows that networks use, on rows of every length", "[pool2d]") {
  random_cases(60, compute_types(), [](Case& t) {
    const int64_t size = t.pick({2, 3, 3, 5});
    const Pool2dParams params{.kind = t.pick({Pool::max, Pool::average}),
                              .window = size,
                              .stride = t.pick({1, 2}),
                              .padding = t.chance(0.7) ? Padding::same() : Padding{},
                              .count_padding = t.chance(0.4)};
    pool(t, params, t.draw_input({1, t.between(5, 12), t.between(5, 140), t.pick({1, 3, 37})}));
  });
}

TEST_CASE("pool2d 3x3, with every edge", "[pool2d]") {
  random_cases(70, compute_types(), [](Case& t) {
    const Pool2dParams params{.kind = t.chance(0.8) ? Pool::average : Pool::max,
                              .window = 3,
                              .stride = t.between(1, 2),
                              .padding = {{}, t.between(0, 1), t.between(0, 1), t.between(0, 1), t.between(0, 1)},
                              .count_padding = t.chance(0.4),
                              .ceil_mode = t.chance(0.3)};
    const int64_t least = 3 - params.padding.top - params.padding.bottom;
    pool(t, params,
         t.draw_input({t.between(1, 2), t.large ? 150 : t.between(least, 12),
                       params.stride.w * t.between(9, 50) + t.between(0, 1), t.size(35)}));
  });
}

TEST_CASE("pool2d with windows of thousands of cells", "[pool2d]") {
  fixed_cases(compute_types(), [](Case& t) {
    for (const Pool kind : {Pool::max, Pool::average}) {
      const Array x = t.draw_input({1, 66, 70, 3});
      pool(t, {.kind = kind, .window = 59, .stride = 5, .padding = Padding::all(1), .count_padding = true}, x);
      pool(t, {.kind = kind, .window = {64, 33}, .stride = 3, .padding = Padding::all(2), .dilation = {1, 2}}, x);
    }
  });
}

TEST_CASE("pool2d gives values worked out by hand", "[pool2d]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array x = image(t.format, 2, {4, 8, 12, 16, 20, 20});
    Array indices;
    expect_pixels(pool(t, {.window = 2}, x, {}, &indices), {20, 20});
    expect_pixels(indices, {4, 4});
    expect_pixels(pool(t, {.kind = Pool::average, .window = {1, 2}, .dilation = 2}, x), {8, 18});

    // The last window holds a real cell, a cell of padding and a cell of overhang.
    Pool2dParams params{Pool::average, {1, 3}, 2, {.right = 1}, 1, true, true};
    expect_pixels(pool(t, params, image(t.format, 1, {3, 6, 9})), {6, t.floating() ? 4.5 : 5});
    params.count_padding = false;
    expect_pixels(pool(t, params, image(t.format, 1, {3, 6, 9})), {6, 9});
  });
  fixed_cases(float_types(), [](Case& t) {
    expect_pixels(pool(t, {.kind = Pool::l2, .window = {1, 2}}, image(t.format, 1, {1, -7, 17})), {5, 13}, 1e-5);
  });
  fixed_cases({Type::qasymm8_signed}, [](Case& t) {
    // Ties go away from the stored 0, not from the zero point, and counted padding is the zero point.
    const Pool2dParams params{.kind = Pool::average, .window = {1, 2}, .padding = {.left = 1}, .count_padding = true};
    expect_pixels(pool(t, params, image(t.format, 1, {-3, -4, 7}, {1, 50})), {24, -4, 2});
  });
}

TEST_CASE("pool2d: F16 sums, counts and rounding", "[pool2d][cases]") {
  fixed_cases({Type::f16}, [](Case& t) {
    expect_pixels(pool(t, global_average, image(t.format, 9, Values(81, 1000))), {1000});
    expect_pixels(pool(t, global_average, filled(t.format, {1, 256, 256, 2}, {1})), {1});
    expect_pixels(pool(t, {.kind = Pool::average, .window = {1, 2}}, image(t.format, 1, {2050, 2052})), {2052});
  });
}

TEST_CASE("pool2d: a result is finite although its sum is not", "[pool2d][cases]") {
  fixed_cases({Type::f32}, [](Case& t) {
    constexpr double large = 0x1p100;
    const Pool2dParams pairs{.kind = Pool::l2, .window = {1, 2}, .stride = 2};
    expect_pixels(pool(t, pairs, image(t.format, 1, {large, -7 * large, 7 * large, 17 * large})),
                  {5 * large, 13 * large}, 1e-5 * large);
    expect_pixels(pool(t, global_average, image(t.format, 7, Values(49, 0x1p127))), {0x1p127}, 1e-5 * 0x1p127);
    // Small windows hold no large value, and then keep their own precision.
    Values mixed(97, 1e-3);
    mixed[3] = 3e38;
    mixed[20] = -1e19;
    mixed[21] = 2e19;
    mixed[60] = 1e12;
    const Array x = filled(t.format, {1, 150, 170, 11}, mixed);
    pool(t, {.kind = Pool::l2, .window = 2}, x);
    pool(t, {.kind = Pool::l2, .window = 11, .stride = 9}, x);
    pool(t, {.kind = Pool::l2, .global = true}, x);
  });
}

TEST_CASE("pool2d: NaN by position", "[pool2d][cases]") {
  fixed_cases(float_types(), [](Case& t) {
    for (const std::size_t at : {0U, 9U, 18U}) {
      Values row = sequence(0, 18);
      row[at] = nan;
      Array indices;
      expect_pixels(pool(t, {.window = {1, 19}}, image(t.format, 1, row)), {nan});
      expect_pixels(pool(t, {.global = true}, image(t.format, 1, row), {}, &indices), {nan});
      expect_pixels(indices, {static_cast<double>(at)});
    }
  });
}

TEST_CASE("pool2d: exact 8-bit averages", "[pool2d][cases]") {
  fixed_cases({Type::qasymm8}, [](Case& t) {
    expect_pixels(pool(t, {.kind = Pool::average, .window = 2}, image(t.format, 2, {10, 11, 11, 11})), {11});
    Values sums_to_287(41, 3);
    sums_to_287.resize(82, 4);
    expect_pixels(pool(t, {.kind = Pool::average, .window = {2, 41}}, image(t.format, 2, sums_to_287)), {4});
    expect_pixels(pool(t, global_average, image(t.format, 2, sums_to_287)), {4});
    expect_pixels(pool(t, global_average, image(t.format, 20, Values(400, 250))), {250});
  });
}

TEST_CASE("pool2d: an empty last window, and sides mixed up", "[pool2d][cases]") {
  fixed_cases(compute_types(), [](Case& t) {
    Pool2dParams params{Pool::average, {1, 2}, 2, {.left = 1, .right = 1}, 1, false, true};
    expect_pixels(pool(t, params, image(t.format, 1, {2, 4, 8})), {2, 6});
    params = {.kind = Pool::average, .window = {1, 4}, .stride = 4, .ceil_mode = true};
    expect_pixels(pool(t, params, image(t.format, 1, {3, 6})), {t.floating() ? 4.5 : 5});
    params = {.kind = Pool::average, .window = 2, .padding = {.bottom = 1}, .count_padding = true};
    expect_pixels(pool(t, params, image(t.format, 2, {4, 8, 12, 16, 20, 24})), {12, 16, 9, 11});
  });
}

TEST_CASE("pool2d: a window of counted padding alone gives 0", "[pool2d][cases]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array x = image(t.format, 1, {2, 4, 6, 10});
    Pool2dParams params{Pool::average, {1, 2}, {1, 2}, {.left = 2, .right = 2}, 1, true};
    expect_pixels(pool(t, params, x), {0, 3, 8, 0});
    if (t.quantized()) {
      const Array shifted = image(t.format, 1, {2, 4, 6, 10}, {1, 50});
      expect_pixels(pool(t, params, shifted), {50, 3, 8, 50});
      expect_pixels(pool(t, params, shifted, Quantization{1, 70}), {70, 23, 28, 70});
    } else {
      params.kind = Pool::l2;
      expect_pixels(pool(t, params, image(t.format, 1, {1, -7})), {0, 5, 0}, 1e-5);
    }
    // The taps of the middle window lie on both sides of the input.
    expect_pixels(pool(t, {Pool::average, {1, 2}, 1, {.left = 2, .right = 2}, {1, 5}, true}, x), {5, 0, 1});
    expect_pixels(pool(t, {Pool::average, {1, 3}, {1, 3}, {.left = 3}, 1, true, true}, x), {0, 4, 10});
  });
  random_cases(60, compute_types(), [](Case& t) {
    const auto window = t.pick<Size2d>({1, 2, 2, 3, 3, 5, 9, 17, {1, 61}});
    const Size2d dilation = t.chance(0.7) ? 1 : Size2d{t.between(1, 9), t.between(1, 3)};
    const auto side = [&](int64_t size, int64_t step) { return t.pick<int64_t>({0, 1, size * step, size * step + 3}); };
    Padding padding{
        {}, window.h * dilation.h, side(window.h, dilation.h), side(window.w, dilation.w), window.w * dilation.w};
    if (t.chance(0.3)) padding.left = padding.right = (window.w - 1) * dilation.w / 2 + (window.w + 1) % 2;
    const Pool kind = t.floating() && t.chance(0.2) ? Pool::l2 : Pool::average;
    const Array x = t.draw_input({t.between(1, 2), t.between(1, 6), t.pick({2, 7, 70, 140}), t.pick({1, 3, 37})});
    pool(t, {kind, window, t.between(1, 2), padding, dilation, true, t.chance(0.3)}, x,
         t.requantization(t.format.type, x.quantization));
  });
}

TEST_CASE("pool2d: the start value of a maximum", "[pool2d][cases]") {
  fixed_cases({Type::f32, Type::f16, Type::qasymm8_signed}, [](Case& t) {
    expect_pixels(pool(t, {.window = {1, 2}, .padding = {.left = 1, .right = 1}}, image(t.format, 1, {-7, -3, -9})),
                  {-7, -3, -3, -9});
    const double lowest = t.floating() ? -inf : -128;
    Array indices;
    expect_pixels(pool(t, {.window = {1, 2}}, image(t.format, 1, {lowest, lowest})), {lowest});
    expect_pixels(pool(t, {.window = {1, 2}}, image(t.format, 1, Values(3, lowest)), {}, &indices), {lowest, lowest});
    expect_pixels(indices, {0, 1});
  });
}

TEST_CASE("pool2d: narrow signed rows", "[pool2d][cases]") {
  fixed_cases({Type::qasymm8_signed}, [](Case& t) {
    const Array x = image(t.format, 2, {-100, 5, -3, -8, 90, 1, -7, -128, -2, -50, 127, -1});
    expect_pixels(pool(t, {.window = 2, .stride = 2}, x), {5, -2, 127});
    expect_pixels(pool(t, {.window = 2, .stride = 2}, x, Quantization{0.5F, -10}), {0, -14, 127});
  });
}

TEST_CASE("pool2d: rows past 2^31", "[pool2d][cases]") {
  fixed_cases(quantized_types(), [](Case& t) {
    t.placement = Placement::far;
    expect_pixels(pool(t, {.window = 2}, image(t.format, 4, sequence(1, 8))), {4, 6, 8});
  });
}

TEST_CASE("pool2d refuses bad arguments and writes nothing", "[pool2d]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array x = image(t.format, 2, {1, 2, 3, 4});
    Array y = x;
    Array indices({Type::s32, t.format.order}, y.shape);
    const auto refuses = [&](std::string_view reason, const Pool2dParams& params) {
      t.expect_refusal(reason, suite().bind(params), {in(x), out(y)});
    };
    refuses("pool2d: stride must be from 1 to 2147483647, got 0x0", {.stride = 0});
    refuses("pool2d: output must have the shape", {.window = 2});
    refuses("would hold nothing but padding", {.stride = 2, .padding = Padding::all(1)});
    refuses("would hold nothing but padding", {.stride = 2, .padding = Padding::all(1), .count_padding = true});
    refuses("would hold nothing but padding", {.kind = Pool::average, .stride = 2, .padding = Padding::all(1)});
    refuses("a global pool takes no window", {.window = 2, .global = true});
    if (t.quantized()) refuses("an L2 pool needs floats", {.kind = Pool::l2});
    t.expect_refusal("output must not overlap input", suite().bind(Pool2dParams{}), {in(x), out(y, 0)});
    t.expect_refusal("only a max pool returns indices", suite().bind(Pool2dParams{.kind = Pool::average}),
                     {in(x), out(y), out(indices)});
  });
}

TEST_CASE("pool2d with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const bool global = t.flag("global", 0.1);
    const WindowParams window = global && !t.wild() ? WindowParams{} : t.window();
    const Pool2dParams params{t.choice("kind", t.test.floating() || t.wild() ? Pool::l2 : Pool::average),
                              window.size,
                              window.stride,
                              window.padding,
                              window.dilation,
                              t.flag("count_padding"),
                              t.flag("ceil_mode"),
                              global};
    const Slot x = t.input(t.format, t.image());
    const Sizes output = shape_or_any(params, x.shape);
    t.output(t.format, output, t.test.chance(0.5) ? x.quantization : Quantization{});
    if (params.kind == Pool::max ? t.test.chance(0.3) : t.wild()) t.output({Type::s32, t.format.order}, output);
    t.run([&](const Suite& on) { return on.bind(params); }, unary(t, params));
  });
}

}  // namespace
}  // namespace lathe::test
