#include "lathe/reference/cumulative_sum.hpp"

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

Types summed_types() { return {Type::f32, Type::f16, Type::s32}; }

/// Runs a cumulative sum, now and then in place, and checks it against its definition.
Array scanned(Case& t, const CumulativeSumParams& params, const Array& x) {
  t.note(text("cumulative_sum along ", detail::name_of(params.axis), params.exclusive ? ", exclusive" : "",
              params.reverse ? ", reverse" : ""));
  Array y(x.format, x.shape);
  t.run(suite().bind(params), {in(x), t.chance(0.3) ? out(y, 0) : out(y)});
  dispatch<F32, F16, S32>(x.format.type, [&]<class T>(T) {
    // The definition walks a line for each element. Long lines share one walk.
    if (x.shape[params.axis] <= 100) return expect(y, reference::definition(params, x.view<T>(), y.view<T>()));
    std::vector<reference::Expected> sums(static_cast<std::size_t>(x.size()));
    const auto at = [&](const Position& p) -> auto& { return sums[static_cast<std::size_t>(x.index(p))]; };
    Sizes lines = x.shape;
    lines[params.axis] = 1;
    detail::for_each_position(lines, [&](const Position& first) {
      detail::oracle::scan(params, x.view<T>(), first, x.shape[params.axis],
                           [&](const Position& p, const auto& sum) { at(p) = sum(); });
    });
    expect(y, {x.shape, at});
  });
  return y;
}

/// The same row along the channels and along the width, which are the vector axis in one layout each.
void expect_sums(Case& t, bool exclusive, bool reverse, const Values& row, const Values& sums) {
  expect_pixels(scanned(t, {Axis::w, exclusive, reverse}, image(t.format, 1, row)), sums);
  expect_values(scanned(t, {Axis::c, exclusive, reverse}, filled(t.format, {.c = std::ssize(row)}, row)), sums);
}

TEST_CASE("cumulative_sum matches its definition", "[cumulative_sum]") {
  random_cases(100, summed_types(), [](Case& t) {
    const Axis axis = t.pick({Axis::n, Axis::h, Axis::w, Axis::w, Axis::c, Axis::c});
    scanned(t, {axis, t.chance(0.5), t.chance(0.5)}, t.draw_input(t.draw_shape(6'000, 150'000)));
  });
}

TEST_CASE("cumulative_sum in its four forms", "[cumulative_sum]") {
  fixed_cases(summed_types(), [](Case& t) {
    expect_sums(t, false, false, {1, 2, 3, 4, 5}, {1, 3, 6, 10, 15});
    expect_sums(t, true, false, {1, 2, 3, 4, 5}, {0, 1, 3, 6, 10});
    expect_sums(t, false, true, {1, 2, 3, 4, 5}, {15, 14, 12, 9, 5});
    expect_sums(t, true, true, {1, 2, 3, 4, 5}, {14, 12, 9, 5, 0});
    expect_sums(t, true, true, Values(37, -1), sequence(-36, 0));
  });
}

TEST_CASE("cumulative_sum wraps in S32, and keeps an infinity from the sums before it", "[cumulative_sum][cases]") {
  fixed_cases({Type::s32},
              [](Case& t) { expect_sums(t, false, false, {INT32_MAX, 1, -2}, {INT32_MAX, INT32_MIN, INT32_MAX - 1}); });
  fixed_cases(float_types(), [](Case& t) { expect_sums(t, true, false, {1, inf, 1, -inf, 1}, {0, 1, inf, inf, nan}); });
  // 2049 is no F16, but its sums are made in F32.
  fixed_cases({Type::f16}, [](Case& t) { expect_sums(t, false, false, {2048, 1, 1}, {2048, 2048, 2050}); });
}

TEST_CASE("cumulative_sum does not drift on a long line", "[cumulative_sum][cases]") {
  fixed_cases({Type::f32}, [](Case& t) {
    for (const Axis axis : {Axis::w, Axis::c})
      scanned(t, {axis, false, t.chance(0.5)},
              filled(t.format, axis == Axis::w ? Sizes{1, 1, 70'000, 2} : Sizes{1, 1, 2, 70'000}, {0.1}));
  });
}

TEST_CASE("cumulative_sum refuses bad arguments and writes nothing", "[cumulative_sum]") {
  fixed_cases(summed_types(), [](Case& t) {
    Array y(t.format, {.c = 2});
    t.expect_refusal("cumulative_sum: output must have the shape", suite().bind(CumulativeSumParams{}),
                     {in(Array(t.format, {.c = 3})), out(y)});
  });
}

TEST_CASE("cumulative_sum with any arguments", "[any_arguments]") {
  trials(summed_types(), [](Trial& t) {
    const CumulativeSumParams params{t.choice("axis", Axis::c), t.flag("exclusive"), t.flag("reverse")};
    t.output(t.format, t.input(t.format, t.image()).shape);
    t.run([&](const Suite& on) { return on.bind(params); }, unary(t, params));
  });
}

}  // namespace
}  // namespace lathe::test
