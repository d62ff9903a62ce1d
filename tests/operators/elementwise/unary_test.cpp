#include "lathe/reference/unary.hpp"

#include <bit>
#include <cmath>

#include "harness/any_arguments.hpp"

namespace lathe::test {
namespace {

Array mapped(Case& t, Unary kind, const Array& x, const Quantization& output = {}) {
  t.note(text("unary: kind ", static_cast<int>(kind)));
  Array y(x.format, x.shape, output);
  t.run(suite().bind(UnaryParams{kind}), {in(x), t.chance(0.2) ? out(y, 0) : out(y)});
  with_compute_type(x.format.type,
                    [&]<class T>(T) { expect(y, reference::definition(UnaryParams{kind}, x.view<T>(), y.view<T>())); });
  return y;
}

TEST_CASE("unary matches its definition", "[unary]") {
  random_cases(45, compute_types(), [](Case& t) {
    const Array x = t.draw_input(t.draw_shape(4'000, 100'000));
    mapped(t, static_cast<Unary>(t.between(0, 8)), x, t.requantization(t.format.type, x.quantization));
  });
}

TEST_CASE("unary keeps its bounds over the whole range of normal floats", "[unary]") {
  fixed_cases({Type::f32}, [](Case& t) {
    Array x(t.format, {.w = 2, .c = t.budget(20'000, 0)});
    for (int64_t i = 0; i < x.size(); ++i) {
      const double size = i % 3 == 0   ? t.magnitude(0x1p-126, 0x1p127)
                          : i % 3 == 1 ? t.magnitude(0.1, 2e5)
                                       : t.real(0, 5);
      x.set(i, i < x.shape.c ? size : -size);
    }
    for (int kind = 0; kind <= 8; ++kind) mapped(t, static_cast<Unary>(kind), x);
  });
}

TEST_CASE("unary gives values worked out by hand", "[unary]") {
  fixed_cases(float_types(), [](Case& t) {
    const Array x = image(t.format, 1, {-2.5, -0.25, 0, 0.5, 1.5, 4, inf, -inf, nan});
    expect_pixels(mapped(t, Unary::floor, x), {-3, -1, 0, 0, 1, 4, inf, -inf, nan});
    expect_pixels(mapped(t, Unary::ceil, x), {-2, 0, 0, 1, 2, 4, inf, -inf, nan});
    expect_pixels(mapped(t, Unary::round, x), {-2, 0, 0, 0, 2, 4, inf, -inf, nan});
    expect_pixels(mapped(t, Unary::sign, x), {-1, -1, 0, 1, 1, 1, 1, -1, nan});
    expect_pixels(mapped(t, Unary::log, x), {nan, nan, -inf, -0.6931, 0.4055, 1.3863, inf, nan, nan}, 1e-3);
    expect_pixels(mapped(t, Unary::rsqrt, x), {nan, nan, inf, 1.4142, 0.8165, 0.5, 0, nan, nan}, 1e-3);
    expect_pixels(mapped(t, Unary::sin, x), {-0.5985, -0.2474, 0, 0.4794, 0.9975, -0.7568, nan, nan, nan}, 1e-3);
    expect_pixels(mapped(t, Unary::cos, x), {-0.8011, 0.9689, 1, 0.8776, 0.0707, -0.6536, nan, nan, nan}, 1e-3);
    expect_pixels(mapped(t, Unary::erf, x), {-0.9996, -0.2763, 0, 0.5205, 0.9661, 1, 1, -1, nan}, 1e-3);
  });
  fixed_cases(quantized_types(), [](Case& t) {
    // Ten steps of 0.1 are a little over 1, and 1 in F32.
    const Array x = image(t.format, 1, {0, 5, 15, 16, 45}, {0.1F, 5});
    expect_pixels(mapped(t, Unary::ceil, x, {0.5F, 3}), {3, 3, 5, 7, 11});
    expect_pixels(mapped(t, Unary::rsqrt, x, {0.01F, 3}),
                  {3, static_cast<double>(info(t.format.type).range.upper), 103, 98, 53});
    Array y = x;
    t.expect_refusal("unary: kind has the unknown value 9",
                     suite().bind(UnaryParams{std::bit_cast<Unary>(std::uint8_t{9})}), {in(x), out(y)});
  });
}

TEST_CASE("unary with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const UnaryParams params{t.choice("kind", Unary::erf)};
    t.output(t.format, t.input(t.format, t.image()).shape);
    t.run([&](const Suite& on) { return on.bind(params); }, unary(t, params));
  });
}

}  // namespace
}  // namespace lathe::test
