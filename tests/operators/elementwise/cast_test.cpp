#include "lathe/reference/cast.hpp"

#include "harness/any_arguments.hpp"

namespace lathe::test {
namespace {

Types plain_types() { return {Type::f32, Type::f16, Type::s32, Type::s16, Type::u8}; }
Type draw_plain_type(Random& random) { return plain_types().at(static_cast<std::size_t>(random.between(0, 4))); }

Array cast_to(Case& t, Type type, const Array& x) {
  Array y({type, x.format.order}, x.shape);
  const bool in_place = info(type).bytes == info(x.format.type).bytes && t.chance(0.3);
  t.run(suite().bind(CastParams{}), {in(x), in_place ? out(y, 0) : out(y)});
  dispatch<F32, F16, S32, S16, U8>(x.format.type, [&]<class T>(T) {
    dispatch<F32, F16, S32, S16, U8>(
        type, [&]<class U>(U) { expect(y, reference::definition(CastParams{}, x.view<T>(), y.view<U>())); });
  });
  return y;
}

TEST_CASE("cast matches its definition", "[cast]") {
  random_cases(40, plain_types(), [](Case& t) {
    Array x = t.draw_input(t.draw_shape(3'000, 100'000));
    const double factor = t.floating() ? t.pick({1.0, 200.0, 3e4, 2e9}) : 1;
    for (int64_t i = 0; i < x.size(); ++i) x.set(i, x.get(i) * factor);
    cast_to(t, draw_plain_type(t), x);
  });
}

TEST_CASE("cast cuts and saturates floats, and wraps integers", "[cast]") {
  fixed_cases(float_types(), [](Case& t) {
    const Array x = image(t.format, 1, {-1.75, 2.75, 300, inf, -inf, nan});
    expect_pixels(cast_to(t, Type::s32, x), {-1, 2, 300, 0x1p31 - 1, -0x1p31, 0});
    expect_pixels(cast_to(t, Type::s16, x), {-1, 2, 300, 32767, -32768, 0});
    expect_pixels(cast_to(t, Type::u8, x), {0, 2, 255, 255, 0, 0});
  });
  fixed_cases({Type::s32}, [](Case& t) {
    Array x = image(t.format, 1, {-1, 300, 40'000, 0x1p24 + 1});
    expect_pixels(cast_to(t, Type::u8, x), {255, 44, 64, 1});
    expect_pixels(cast_to(t, Type::s16, x), {-1, 300, -25'536, 1});
    expect_pixels(cast_to(t, Type::f32, x), {-1, 300, 40'000, 0x1p24});
    t.expect_refusal("cast: output must have the shape", suite().bind(CastParams{}),
                     {in(image(t.format, 1, {1})), out(x)});
  });
}

TEST_CASE("cast with any arguments", "[any_arguments]") {
  trials(plain_types(), [](Trial& t) {
    t.output({draw_plain_type(t.test), t.format.order}, t.input(t.format, t.image()).shape);
    t.run([&](const Suite& on) { return on.bind(CastParams{}); });
  });
}

}  // namespace
}  // namespace lathe::test
