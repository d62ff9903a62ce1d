#include "lathe/reference/gather.hpp"

#include "operators/move/indices.hpp"

namespace lathe::test {
namespace {

Array gathered(Case& t, const auto& params, const Array& x, const Array& indices) {
  Array y(x.format, output_shape(params, x.shape, indices.shape), x.quantization);
  t.run(suite().bind(params), {in(x), in(indices), out(y)});
  dispatch<F16, S32, U8>(x.format.type, [&]<class T>(T) {
    expect(y, reference::definition(params, x.view<T>(), indices.view<S32>(), y.view<T>()));
  });
  return y;
}

TEST_CASE("gather and gather_nd match their definitions", "[gather]") {
  random_cases(80, {Type::f16, Type::s32, Type::u8}, [](Case& t) {
    const Array x = t.array(t.format, t.draw_shape(3'000, 60'000), {}, Data::spread);
    const auto run = [&](const auto& params) {
      gathered(t, params, x, draw_indices(t, detail::indexing_of(params), x.shape));
    };
    t.chance(0.6) ? run(GatherParams{draw_axis(t)}) : run(GatherNdParams{draw_two_axes(t) | draw_axis(t)});
  });
}

TEST_CASE("gather and gather_nd give values worked out by hand", "[gather]") {
  fixed_cases({Type::f16, Type::s32, Type::u8}, [](Case& t) {
    const Array x = filled(t.format, {1, 1, 3, 2}, sequence(0, 5));
    expect_values(gathered(t, GatherParams{Axis::w}, x, indices_of(t, {.w = 2}, {2, -3})), {4, 5, 0, 1});
    // An embedding's rows for two sentences, and a column of each row's own.
    expect_values(gathered(t, GatherParams{Axis::w}, x, indices_of(t, {.h = 2, .w = 2}, {1, 1, 0, 2})),
                  {2, 3, 2, 3, 0, 1, 4, 5});
    expect_values(gathered(t, GatherParams{}, x, indices_of(t, {.w = 3}, {1, 0, -1})), {1, 2, 5});
    expect_values(gathered(t, GatherNdParams{Axis::w | Axis::c}, x, indices_of(t, {.w = 2, .c = 2}, {2, 0, 0, 1})),
                  {4, 1});
    expect_values(gathered(t, GatherNdParams{Axis::h | Axis::w}, x, indices_of(t, {.c = 2}, {0, 1})), {2, 3});
  });
}

TEST_CASE("gather takes one list of columns through short rows and through long ones", "[gather]") {
  fixed_cases({Type::s32, Type::f16, Type::u8}, [](Case& t) {
    const GatherParams params{t.format.order == Order::nhwc ? Axis::c : Axis::w};
    for (const int64_t length : {100, 700}) {
      Sizes table{.h = 19};
      table[params.axis] = length;
      Sizes list;
      list[params.axis] = 77;
      Values places;
      for (int64_t i = 0; i < list.size(); ++i) places.push_back(static_cast<double>(t.between(0, length - 1)));
      gathered(t, params, t.array(t.format, table, {}, Data::spread), indices_of(t, list, places));
    }
  });
}

TEST_CASE("gather refuses bad arguments and stray indices, and works on afterwards", "[gather]") {
  fixed_cases(element_types(), [](Case& t) {
    const Array x = filled(t.format, {1, 1, 3, 2}, sequence(0, 5));
    Array y = x;
    const Call rows = suite().bind(GatherParams{Axis::w});
    for (const double stray : {3.0, -4.0, 0x1p31 - 1, -0x1p31}) {
      t.expect_refusal(text("gather: an index along w must be from -3 to 2, got ", static_cast<int64_t>(stray)), rows,
                       {in(x), in(indices_of(t, {.w = 3}, {0, stray, 1})), out(y)});
    }
    t.expect_refusal("along c the indices must have the size 1, or the input's 2, got 3", rows,
                     {in(x), in(indices_of(t, {.w = 3, .c = 3}, {0})), out(y)});
    t.expect_refusal("gather_nd: indices must have a channel for each of the 2 axes, got 1",
                     suite().bind(GatherNdParams{Axis::h | Axis::w}),
                     {in(x), in(indices_of(t, {.w = 3}, {0})), out(y)});
    t.run(rows, {in(x), in(indices_of(t, {.w = 3}, {2, 1, 0})), out(y)});
    expect_values(y, {4, 5, 2, 3, 0, 1});
  });
}

TEST_CASE("gather with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    const auto run = [&](const auto& params) {
      const auto [x, indices] = table_and_indices(t, detail::indexing_of(params));
      t.output(t.format, shape_or_any(params, x.shape, indices.shape), x.quantization);
      t.run([&](const Suite& on) { return on.bind(params); });
    };
    t.flag("by coordinates") ? run(GatherNdParams{t.axes()}) : run(GatherParams{t.choice("axis", Axis::c)});
  });
}

}  // namespace
}  // namespace lathe::test
