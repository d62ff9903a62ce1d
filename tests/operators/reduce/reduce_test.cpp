#include "lathe/reference/reduce.hpp"

#include <array>
#include <cmath>

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

/// Runs a reduction into the type `type`, and checks it against its definition.
Array reduced(Case& t, const ReduceParams& params, const Array& x, Type type, const Quantization& quantization) {
  constexpr std::array kinds{"sum", "mean", "sum of squares", "product", "min", "max"};
  std::string axes;
  for (const Axis axis : NHWC::order) axes += params.axes.contains(axis) ? detail::name_of(axis) : "";
  t.note(text("reduce: ", kinds.at(static_cast<std::size_t>(params.kind)), " over ", axes));
  Array y({type, x.format.order}, output_shape(params, x.shape), quantization);
  t.run(suite().bind(params), {in(x), out(y)});
  with_compute_type(x.format.type, [&]<class T>(T) {
    dispatch<T, std::conditional_t<QuantizedType<T>, S32, T>>(
        type, [&]<class U>(U) { expect(y, reference::definition(params, x.view<T>(), y.view<U>())); });
  });
  return y;
}

Array reduced(Case& t, const ReduceParams& params, const Array& x) {
  return reduced(t, params, x, x.format.type, x.quantization);
}

Axes draw_reduced_axes(Case& t) {
  if (t.chance(0.5)) return t.pick<Axes>({Axis::h | Axis::w, Axis::c, Axis::w, Axis::h});
  Axes axes;
  while (axes.empty()) {
    for (const Axis axis : NHWC::order) axes = t.chance(0.55) ? axes | axis : axes;
  }
  return axes;
}

TEST_CASE("reduce matches its definition", "[reduce]") {
  random_cases(200, compute_types(), [](Case& t) {
    ReduceParams params{
        t.pick({Reduce::sum, Reduce::mean, Reduce::mean, Reduce::sum_of_squares, Reduce::min, Reduce::max}),
        draw_reduced_axes(t)};
    if (t.floating() && t.chance(0.12)) params.kind = Reduce::product;
    Array x = t.draw_input(t.draw_shape(20'000, 500'000));
    const int64_t terms = x.size() / output_shape(params, x.shape).size();
    const auto count = static_cast<double>(terms);
    if (params.kind == Reduce::product) {
      // Near 1 or -1, so that no order of multiplication overflows.
      for (int64_t i = 0; i < x.size(); ++i) {
        const double factor = 1 + t.real(-0.9, 0.9) / std::sqrt(count);
        if (std::isfinite(x.get(i))) x.set(i, std::copysign(factor, x.get(i)));
      }
    }

    const bool sums = params.kind == Reduce::sum || params.kind == Reduce::sum_of_squares;
    double growth = sums ? t.magnitude(std::sqrt(count), count + 1) : 1;
    if (params.kind == Reduce::sum_of_squares) growth = count * 100 * static_cast<double>(x.quantization.scale);
    const Type type = sums && t.quantized() && t.chance(0.5) ? Type::s32 : t.format.type;
    reduced(t, params, x, type, t.requantization(type, x.quantization, growth));
  });
}

TEST_CASE("reduce over the rows of many small matrices", "[reduce]") {
  fixed_cases(compute_types(), [](Case& t) {
    for (const Sizes& shape : {Sizes{2, 7, 7, 170}, Sizes{1, 3, 2, 700}, Sizes{150, 2, 5, 3}, Sizes{1, 2, 1100, 3}}) {
      const Array x = t.draw_input(shape);
      for (const Axis axis : {Axis::h, Axis::w}) reduced(t, {t.pick({Reduce::mean, Reduce::max}), axis}, x);
    }
  });
}

TEST_CASE("reduce over the few channels of many pixels", "[reduce]") {
  random_cases(30, compute_types(), [](Case& t) {
    const Array x =
        t.draw_input({t.between(1, 3), t.between(1, t.large ? 300 : 20), t.between(60, 70), t.between(2, 5)});
    const Axes axes = t.chance(0.7) ? Axes(Axis::c) : Axis::n | Axis::c;
    reduced(t, {t.pick({Reduce::mean, Reduce::min, Reduce::max}), axes}, x);
  });
}

TEST_CASE("reduce: a mean is finite although the sum is not", "[reduce][cases]") {
  fixed_cases({Type::f32}, [](Case& t) {
    constexpr double huge = 0x1.8p127;
    expect_pixels(reduced(t, {Reduce::mean, Axis::w}, image(t.format, 3, {huge, huge, 1, 3, -inf, huge})),
                  {huge, 2, -inf});
    const Array x = filled(t.format, {2, 40, 70, 5}, {huge, huge, -huge, 1, huge, 1e30, huge});
    for (const Axes axes : std::array<Axes, 3>{Axis::c, Axis::h, Axis::n | Axis::h | Axis::w})
      reduced(t, {Reduce::mean, axes}, x);
  });
}

TEST_CASE("reduce gives values worked out by hand", "[reduce]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array x = filled(t.format, {2, 1, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 0});
    expect_values(reduced(t, {Reduce::sum, Axis::n | Axis::c}, x), {14, 14});
    expect_values(reduced(t, {Reduce::mean, Axis::w}, x), {2, 3, 6, 3});
    expect_values(reduced(t, {Reduce::sum_of_squares, Axis::c}, x), {5, 25, 61, 49});
    expect_values(reduced(t, {Reduce::min, Axis::n}, x), {1, 2, 3, 0});
    expect_values(reduced(t, {Reduce::max, Axis::h | Axis::w | Axis::c}, x), {4, 7});
    if (t.floating()) expect_values(reduced(t, {Reduce::product, Axis::n | Axis::w}, x), {105, 0});
  });
  fixed_cases({Type::qasymm8}, [](Case& t) {
    // LiteRT rounds twice, and makes this 1.
    expect_pixels(reduced(t, {Reduce::mean, Axis::w}, image(t.format, 1, {1, 0, 0, 0})), {0});
    const Array x = image(t.format, 1, {4, 13}, {0.5F, 10});
    expect_pixels(reduced(t, {Reduce::sum, Axis::w}, x, Type::s32, {}), {-3});
    expect_pixels(reduced(t, {Reduce::sum_of_squares, Axis::w}, x, Type::s32, {}), {45});
    expect_pixels(reduced(t, {Reduce::sum_of_squares, Axis::w}, x, t.format.type, {0.5F, 1}), {24});
  });
}

TEST_CASE("reduce is exact past 32 bits, and accurate at any length", "[reduce]") {
  const Axes all = Axis::h | Axis::w | Axis::c;
  fixed_cases({Type::qasymm8}, [&](Case& t) {
    // 70,000 * 255^2 is over 2^32.
    for (const Sizes& shape : {Sizes{1, 70, 100, 10}, Sizes{1, 70'000, 1, 1}}) {
      const Array x = filled(t.format, shape, {255});
      expect_values(reduced(t, {Reduce::sum_of_squares, all}, x, Type::s32, {}), {2147483647});
      expect_values(reduced(t, {Reduce::sum_of_squares, all}, x, t.format.type, {0x1p25F, 0}), {136});
    }
  });
  fixed_cases({Type::f32}, [&](Case& t) {
    // A serial sum is off by 1e-4 here.
    expect_pixels(reduced(t, {Reduce::mean, Axis::h | Axis::w}, filled(t.format, {1, 300, 300, 2}, {0.1})), {0.1},
                  4e-7);
  });
}

TEST_CASE("reduce: F16 sums, counts and rounding", "[reduce][cases]") {
  fixed_cases({Type::f16}, [](Case& t) {
    const ReduceParams mean{Reduce::mean, Axis::h | Axis::w};
    expect_pixels(reduced(t, mean, image(t.format, 9, Values(81, 1000))), {1000});
    expect_pixels(reduced(t, mean, filled(t.format, {1, 256, 256, 2}, {1})), {1});
    expect_pixels(reduced(t, mean, image(t.format, 1, {2050, 2052})), {2052});
  });
}

TEST_CASE("reduce: NaN by position", "[reduce][cases]") {
  fixed_cases(float_types(), [](Case& t) {
    for (const std::size_t at : {0U, 9U, 18U}) {
      Values row = sequence(0, 18);
      row[at] = nan;
      for (const Reduce kind : {Reduce::max, Reduce::min}) {
        expect_pixels(reduced(t, {kind, Axis::w}, image(t.format, 1, row)), {nan});
        expect_values(reduced(t, {kind, Axis::c}, filled(t.format, {1, 1, 1, 19}, row)), {nan});
      }
    }
    expect_pixels(reduced(t, {Reduce::max, Axis::w}, image(t.format, 1, {-inf, -inf})), {-inf});
  });
}

TEST_CASE("reduce: 8-bit sums and means", "[reduce][cases]") {
  fixed_cases({Type::qasymm8}, [](Case& t) {
    const Array near_zero = image(t.format, 1, Values(19, 101), {1, 100});
    expect_pixels(reduced(t, {Reduce::sum, Axis::w}, near_zero), {119});
    expect_pixels(reduced(t, {Reduce::sum, Axis::c}, near_zero), Values(19, 119));

    const Array rows = image(t.format, 2, {110, 120, 130, 140, 160, 180}, {0.5F, 100});
    expect_pixels(reduced(t, {Reduce::mean, Axis::w}, rows, t.format.type, {0.25F, 10}), {50, 130});
    expect_pixels(reduced(t, {Reduce::sum, Axis::w}, rows, t.format.type, {0.25F, 10}), {130, 255});

    const ReduceParams mean{Reduce::mean, Axis::h | Axis::w};
    Values sums_to_287(41, 3);
    sums_to_287.resize(82, 4);
    expect_pixels(reduced(t, mean, image(t.format, 2, {10, 11, 11, 11})), {11});
    expect_pixels(reduced(t, mean, image(t.format, 2, sums_to_287)), {4});
    expect_pixels(reduced(t, mean, image(t.format, 20, Values(400, 250))), {250});

    t.placement = Placement::far;
    expect_pixels(reduced(t, {Reduce::sum, Axis::h}, image(t.format, 3, {1, 10, 100})), {111});
  });
}

TEST_CASE("reduce: a row longer than a work-group", "[reduce][cases]") {
  fixed_cases({Type::f32}, [](Case& t) {
    expect_pixels(reduced(t, {Reduce::sum, Axis::w}, image(t.format, 1, sequence(1, 257))), {33153});
    expect_values(reduced(t, {Reduce::sum, Axis::c}, filled(t.format, {1, 1, 1, 257}, sequence(1, 257))), {33153});
  });
}

TEST_CASE("reduce refuses bad arguments and writes nothing", "[reduce]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array x = image(t.format, 1, {1, 2});
    Array y = image(t.format, 1, {0});
    t.expect_refusal("reduce: axes must name at least one axis", suite().bind(ReduceParams{}), {in(x), out(y)});
    t.expect_refusal("reduce: output must have the shape", suite().bind(ReduceParams{.axes = Axis::c}),
                     {in(x), out(y)});
    t.expect_refusal("output must not overlap input", suite().bind(ReduceParams{.axes = Axis::w}), {in(x), out(y, 0)});
    if (t.floating()) return;
    Array wide({Type::s32, t.format.order}, y.shape);
    t.expect_refusal("a product needs floats", suite().bind(ReduceParams{Reduce::product, Axis::w}), {in(x), out(y)});
    t.expect_refusal("only a sum or a sum of squares can be S32", suite().bind(ReduceParams{Reduce::mean, Axis::w}),
                     {in(x), out(wide)});
  });
}

TEST_CASE("reduce with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const ReduceParams params{t.choice("kind", Reduce::max), t.axes()};
    if (params.kind == Reduce::product) t.data = Data::few;  // No bound holds once a product leaves the range.
    const Slot x = t.input(t.format, t.image());
    const bool into_sums = t.test.quantized() && t.test.chance(0.2);
    t.output({into_sums ? Type::s32 : t.format.type, t.format.order}, shape_or_any(params, x.shape),
             !into_sums && t.test.chance(0.5) ? x.quantization : Quantization{});
    t.run([&](const Suite& on) { return on.bind(params); }, unary(t, params));
  });
}

}  // namespace
}  // namespace lathe::test
