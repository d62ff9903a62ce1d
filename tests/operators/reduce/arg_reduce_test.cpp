#include "lathe/reference/arg_reduce.hpp"

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

/// Runs an arg-min or an arg-max, and checks it against its definition.
Array arg(Case& t, const ArgReduceParams& params, const Array& x) {
  t.note(text("arg_reduce: ", params.kind == ArgReduce::max ? "max" : "min", " over ", detail::name_of(params.axis)));
  Array indices({Type::s32, x.format.order}, output_shape(params, x.shape));
  t.run(suite().bind(params), {in(x), out(indices)});
  with_compute_type(x.format.type, [&]<class T>(T) {
    expect(indices, reference::definition(params, x.view<T>(), indices.view<S32>()));
  });
  return indices;
}

/// The same row along the channels and along the width, which are the vector axis in one layout each.
void expect_index(Case& t, ArgReduce kind, const Values& row, double index) {
  expect_pixels(arg(t, {kind, Axis::w}, image(t.format, 1, row)), {index});
  expect_values(arg(t, {kind, Axis::c}, filled(t.format, {1, 1, repeats, std::ssize(row)}, row)),
                Values(repeats, index));
}

TEST_CASE("arg_reduce matches its definition", "[arg_reduce]") {
  random_cases(100, compute_types(), [](Case& t) {
    const ArgReduceParams params{t.pick({ArgReduce::min, ArgReduce::max}),
                                 t.pick({Axis::n, Axis::h, Axis::w, Axis::w, Axis::c, Axis::c})};
    arg(t, params, t.draw_input(t.draw_shape()));
  });
}

TEST_CASE("arg_reduce: the first tie", "[arg_reduce][cases]") {
  fixed_cases(compute_types(), [](Case& t) {
    Values row(19, 0);
    row[3] = row[16] = 9;
    expect_index(t, ArgReduce::max, row, 3);
    expect_index(t, ArgReduce::min, {5, 4, 7, 4}, 1);
  });
}

TEST_CASE("arg_reduce takes the first NaN, and handles infinities and signed zeros", "[arg_reduce]") {
  fixed_cases(float_types(), [](Case& t) {
    Values row = sequence(0, 18);
    row[1] = inf;
    row[2] = -inf;
    row[9] = row[17] = nan;
    expect_index(t, ArgReduce::max, row, 9);
    expect_index(t, ArgReduce::min, row, 9);
    expect_index(t, ArgReduce::max, Values(19, -inf), 0);
    expect_index(t, ArgReduce::max, {-1, -0.0, 0.0}, 1);
    expect_index(t, ArgReduce::min, {1, 0.0, -0.0}, 1);
  });
}

TEST_CASE("arg_reduce counts past 16 bits", "[arg_reduce]") {
  fixed_cases(compute_types(), [](Case& t) {
    for (const Axis axis : {Axis::w, Axis::c}) {
      Sizes shape;
      shape[axis] = 70'000;
      Array x(t.format, shape);
      x.set(66'001, 1);
      x.set(69'000, 1);
      expect_values(arg(t, {ArgReduce::max, axis}, x), {66'001});
    }
  });
}

TEST_CASE("arg_reduce refuses bad arguments and writes nothing", "[arg_reduce]") {
  fixed_cases(compute_types(), [](Case& t) {
    Array indices({Type::s32, t.format.order}, {});
    t.expect_refusal("arg_reduce: indices must have the shape", suite().bind(ArgReduceParams{}),
                     {in(image(t.format, 1, {1, 2})), out(indices)});
    t.expect_refusal("input is empty along the reduced axis c", suite().bind(ArgReduceParams{}),
                     {in(Array(t.format, {1, 1, 1, 0})), out(indices)});
  });
}

TEST_CASE("arg_reduce with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const ArgReduceParams params{t.choice("kind", ArgReduce::max), t.choice("axis", Axis::c)};
    t.output({Type::s32, t.format.order}, shape_or_any(params, t.input(t.format, t.image()).shape));
    t.run([&](const Suite& on) { return on.bind(params); });
  });
}

}  // namespace
}  // namespace lathe::test
