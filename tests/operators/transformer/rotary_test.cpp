#include "lathe/reference/rotary.hpp"

#include "harness/any_arguments.hpp"

namespace lathe::test {
namespace {

constexpr Format table_format{Type::f32, Order::nhwc};

reference::Definition rotation(const RotaryParams& params, const Array& x, const Array& cosines, const Array& sines,
                               const Array& y) {
  return dispatch<F32, F16>(x.format.type, [&]<class T>(T) {
    return reference::definition(params, x.view<T>(), cosines.view<F32>(), sines.view<F32>(), y.view<T>());
  });
}

Array rotated(Case& t, Pairing pairing, const Array& x, const Array& cosines, const Array& sines,
              bool in_place = false) {
  Array y(x.format, x.shape);
  t.run(suite().bind(RotaryParams{pairing}), {in(x), in(cosines), in(sines), in_place ? out(y, 0) : out(y)});
  expect(y, rotation({pairing}, x, cosines, sines, y));
  return y;
}

TEST_CASE("rotary matches its definition", "[rotary]") {
  random_cases(20, float_types(), [](Case& t) {
    t.format.order = Order::nhwc;
    const Array x = t.draw_input({t.between(1, 2), t.size(t.large ? 300 : 9), t.between(1, 5), t.size(130)});
    const Sizes angles{t.chance(0.5) ? 1 : x.shape.n, x.shape.h, 1,
                       t.chance(0.6) ? x.shape.c / 2 : t.between(0, x.shape.c / 2)};
    const Array cosines = t.array(table_format, angles, {}, Data::spread);
    const Array sines = t.array(table_format, angles, {}, Data::spread);
    const auto pairing = static_cast<Pairing>(t.between(0, 1));
    rotated(t, pairing, x, cosines, sines, t.chance(0.4));
  });
}

TEST_CASE("rotary turns the pairs that it is told to, and refuses tables of another shape", "[rotary]") {
  fixed_cases(float_types(), [](Case& t) {
    t.format.order = Order::nhwc;
    const Array x = filled(t.format, {.c = 5}, {1, 2, 3, 4, 5});
    // A quarter turn, and a half.
    const Array cosines = filled(table_format, {.c = 2}, {0, -1});
    const Array sines = filled(table_format, {.c = 2}, {1, 0});
    expect_values(rotated(t, Pairing::halves, x, cosines, sines), {-3, -2, 1, -4, 5});
    expect_values(rotated(t, Pairing::neighbours, x, cosines, sines), {-2, 1, -3, -4, 5});
    Array y = x;
    const auto refuses = [&](std::string_view reason, const Sizes& angles) {
      const Array table(table_format, angles);
      t.expect_refusal(reason, suite().bind(RotaryParams{}), {in(x), in(table), in(table), out(y)});
    };
    refuses("rotary: a head of 5 channels has at most 2 pairs, got cosines for 3", {.c = 3});
    refuses("rotary: cosines must have the shape", {.h = 2, .c = 2});
  });
}

TEST_CASE("rotary with any arguments", "[any_arguments]") {
  trials(float_types(), [](Trial& t) {
    const RotaryParams params{t.choice("pairing", Pairing::neighbours)};
    const Sizes x = t.input({t.format.type}, t.image()).shape;
    t.input(table_format, t.input(table_format, {1, x.h, 1, x.c / 2}).shape);
    t.output({t.format.type}, x);
    t.run([&](const Suite& on) { return on.bind(params); },
          [&](Arrays all) { return rotation(params, all[0], all[1], all[2], all[3]); });
  });
}

}  // namespace
}  // namespace lathe::test
