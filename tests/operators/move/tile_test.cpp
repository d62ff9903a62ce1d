#include "lathe/reference/tile.hpp"

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

Array tiled(Case& t, const TileParams& params, const Array& x) {
  Array y(x.format, output_shape(params, x.shape), x.quantization);
  t.run(suite().bind(params), {in(x), out(y)});
  return y;
}

TEST_CASE("tile matches its definition", "[tile]") {
  random_cases(40, {Type::s32, Type::f16, Type::u8}, [](Case& t) {
    TileParams params;
    Sizes shape = t.draw_shape(1'000, 30'000);
    for (const Axis axis : {static_cast<Axis>(t.between(0, 3)), static_cast<Axis>(t.between(0, 3))}) {
      if (t.chance(0.3)) shape[axis] = 1;
      params[axis] = t.between(1, shape[axis] == 1 ? 17 : 4);
    }
    t.note(text("tile: ", params.n, ' ', params.h, ' ', params.w, ' ', params.c));
    const Array x = t.array(t.format, shape, {}, Data::spread);
    const Array y = tiled(t, params, x);
    dispatch<S32, F16, U8>(t.format.type,
                           [&]<class T>(T) { expect(y, reference::definition(params, x.view<T>(), y.view<T>())); });
  });
}

TEST_CASE("tile gives values worked out by hand, and refuses bad arguments", "[tile]") {
  fixed_cases(element_types(), [](Case& t) {
    const Array x = filled(t.format, {1, 1, 2, 3}, sequence(0, 5));
    Array y = x;
    expect_values(tiled(t, TileParams{.c = 2}, x), {0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5});
    expect_values(tiled(t, TileParams{.h = 2}, x), {0, 1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5});
    if (tiled(t, TileParams{.w = 0}, x).size() != 0) fail("no repeats must give nothing");
    t.expect_refusal("tile: a number of repeats must be from 0", suite().bind(TileParams{.n = -1}), {in(x), out(y)});
    t.expect_refusal("output must not overlap input", suite().bind(TileParams{}), {in(x), out(y, 0)});
  });
}

TEST_CASE("tile with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    const TileParams params{t.number("n", 1), t.number("h", 1, 2), t.number("w", 1, 3), t.number("c", 1, 2)};
    run_mover(t, params, t.image());
  });
}

}  // namespace
}  // namespace lathe::test
