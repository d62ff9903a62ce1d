#include "lathe/reference/slice.hpp"

#include <limits>

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

Array sliced(Case& t, const SliceParams& params, const Array& x) {
  Array y(x.format, output_shape(params, x.shape), x.quantization);
  t.run(suite().bind(params), {in(x), out(y)});
  return y;
}

TEST_CASE("slice matches its definition", "[slice]") {
  random_cases(40, {Type::s32, Type::f16, Type::u8}, [](Case& t) {
    const Sizes shape = t.draw_shape(10'000, 400'000);
    SliceParams params;
    for (const Axis axis : NHWC::order) {
      if (t.chance(0.4)) continue;
      const int64_t size = shape[axis];
      Slice& slice = params[axis] = {t.between(0, size / 3), t.between(size - size / 3, size + 1),
                                     t.pick<int64_t>({1, 1, 2, 3, 4, 5})};
      if (t.chance(0.3)) slice = {slice.end, *slice.begin - size - 1, -slice.step};
      t.note(text("slice along ", detail::name_of(axis), ": ", *slice.begin, ':', *slice.end, ':', slice.step));
    }
    const Array x = t.array(t.format, shape, {}, Data::spread);
    const Array y = sliced(t, params, x);
    dispatch<S32, F16, U8>(t.format.type,
                           [&]<class T>(T) { expect(y, reference::definition(params, x.view<T>(), y.view<T>())); });
  });
}

TEST_CASE("slice gives values worked out by hand, and refuses bad arguments", "[slice]") {
  fixed_cases(element_types(), [](Case& t) {
    const Array x = filled(t.format, {1, 1, 2, 3}, sequence(0, 5));
    Array y = x;
    constexpr int64_t most = std::numeric_limits<int64_t>::max();
    const auto channels = [&](const Slice& slice) { return sliced(t, SliceParams{.c = slice}, x); };
    expect_values(channels({.begin = 1}), {1, 2, 4, 5});
    expect_values(channels({.end = -1}), {0, 1, 3, 4});
    expect_values(channels({.step = 2}), {0, 2, 3, 5});
    expect_values(channels({.step = -1}), {2, 1, 0, 5, 4, 3});
    expect_values(channels({-1, 0, -1}), {2, 1, 5, 4});
    expect_values(channels({-most - 1, most, most}), {0, 3});
    expect_values(channels({most, -most - 1, -most - 1}), {2, 5});
    if (channels({2, 1}).shape.c != 0 || channels({-4, {}, -1}).shape.c != 0) fail("the slice is not empty");
    t.expect_refusal("slice: the step along h must not be 0", suite().bind(SliceParams{.h = {.step = 0}}),
                     {in(x), out(y)});
    t.expect_refusal("output must not overlap input", suite().bind(SliceParams{}), {in(x), out(y, 0)});
  });
}

TEST_CASE("slice with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    SliceParams params;
    for (const Axis axis : NHWC::order) {
      if (t.flag("begins", 0.3)) params[axis].begin = t.number("begin", -3, 3);
      if (t.flag("ends", 0.3)) params[axis].end = t.number("end", -3, 9);
      params[axis].step = t.number("step", t.test.pick({1, 1, 2, -1, -2}));
    }
    run_mover(t, params, t.image());
  });
}

}  // namespace
}  // namespace lathe::test
