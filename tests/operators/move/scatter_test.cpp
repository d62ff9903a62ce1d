#include "lathe/reference/scatter.hpp"

#include "operators/move/indices.hpp"

namespace lathe::test {
namespace {

Sizes update_sizes(const auto& params, const Sizes& table, const Sizes& indices) {
  detail::Check check("");
  const Sizes sizes = detail::list_shape(check, detail::indexing_of(params), table, indices);
  return check.ok() ? sizes : Sizes{};
}

Array scattered(Case& t, const auto& params, const Array& x, const Array& indices, const Array& updates) {
  Array y = x;
  t.run(suite().bind(params), {in(x), in(indices), in(updates), t.chance(0.3) ? out(y, 0) : out(y)});
  dispatch<F32, F16, S32, U8>(x.format.type, [&]<class T>(T) {
    expect(y, reference::definition(params, x.view<T>(), indices.view<S32>(), updates.view<T>(), y.view<T>()));
  });
  return y;
}

TEST_CASE("scatter and scatter_nd match their definitions", "[scatter]") {
  random_cases(48, {Type::f32, Type::f16, Type::s32, Type::u8}, [](Case& t) {
    const Array x = t.array(t.format, t.draw_shape(1'000, 20'000), {}, Data::spread);
    const Scatter kind = t.format.type != Type::u8 && t.chance(0.5) ? Scatter::add : Scatter::replace;
    const auto run = [&](const auto& params) {
      const Array indices = draw_indices(t, detail::indexing_of(params), x.shape);
      scattered(t, params, x, indices,
                t.array(t.format, update_sizes(params, x.shape, indices.shape), {}, Data::spread));
    };
    t.chance(0.6) ? run(ScatterParams{draw_axis(t), kind}) : run(ScatterNdParams{draw_two_axes(t), kind});
  });
}

TEST_CASE("scatter keeps the last of several updates, or adds them up", "[scatter]") {
  fixed_cases({Type::f32, Type::s32}, [](Case& t) {
    const Array x = filled(t.format, {1, 1, 3, 2}, sequence(0, 5));
    const Array rows = indices_of(t, {.w = 3}, {2, 0, -1});
    const Array updates = filled(t.format, x.shape, sequence(10, 60, 10));
    expect_values(scattered(t, ScatterParams{Axis::w}, x, rows, updates), {30, 40, 2, 3, 50, 60});
    expect_values(scattered(t, ScatterParams{Axis::w, Scatter::add}, x, rows, updates), {30, 41, 2, 3, 64, 85});
    expect_values(scattered(t, ScatterNdParams{Axis::w | Axis::c}, x, indices_of(t, {.w = 2, .c = 2}, {1, 1, 0, 0}),
                            filled(t.format, {.w = 2}, {8, 9})),
                  {9, 1, 2, 8, 4, 5});
    expect_equal(
        scattered(t, ScatterParams{Axis::w}, x, indices_of(t, {.w = 0}, {}), Array(t.format, {.w = 0, .c = 2})), x);
  });
}

TEST_CASE("scatter refuses bad arguments and stray indices, and writes nothing", "[scatter]") {
  fixed_cases(element_types(), [](Case& t) {
    const Array x = filled(t.format, {1, 1, 3, 2}, sequence(0, 5));
    Array y = x;
    const Call rows = suite().bind(ScatterParams{Axis::w});
    t.expect_refusal("scatter: an index along w must be from -3 to 2, got 3", rows,
                     {in(x), in(indices_of(t, {.w = 3}, {0, 1, 3})), in(x), out(y)});
    t.expect_refusal("updates must have the shape", rows, {in(x), in(indices_of(t, {.w = 2}, {0})), in(x), out(y)});
    if (t.floating() || t.format.type == Type::s32) return;
    t.expect_refusal("adding needs floats or S32", suite().bind(ScatterParams{Axis::w, Scatter::add}),
                     {in(x), in(indices_of(t, {.w = 3}, {0})), in(x), out(y)});
  });
}

TEST_CASE("scatter with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    const Scatter kind = t.test.chance(0.4) ? t.choice("kind", Scatter::add) : Scatter::replace;
    const auto run = [&](const auto& params) {
      const auto [x, indices] = table_and_indices(t, detail::indexing_of(params));
      t.input(t.format, update_sizes(params, x.shape, indices.shape), x.quantization);
      t.output(t.format, x.shape, x.quantization);
      t.run([&](const Suite& on) { return on.bind(params); });
    };
    t.flag("by coordinates") ? run(ScatterNdParams{t.axes(), kind})
                             : run(ScatterParams{t.choice("axis", Axis::c), kind});
  });
}

}  // namespace
}  // namespace lathe::test
