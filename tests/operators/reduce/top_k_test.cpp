#include "lathe/reference/top_k.hpp"

#include <algorithm>
#include <cmath>

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

Types ranked_types() { return {Type::f32, Type::f16, Type::qasymm8, Type::qasymm8_signed, Type::s32}; }

struct Top {
  Array values, indices;
};

/// Runs a top-k, and checks both outputs against the definition.
Top top(Case& t, const TopKParams& params, const Array& x) {
  t.note(text("top_k: ", params.k, params.kind == TopK::least ? " least" : " greatest", " along ",
              detail::name_of(params.axis)));
  const auto [values, indices] = output_shape(params, x.shape);
  Top result{{x.format, values, x.quantization}, {{Type::s32, x.format.order}, indices}};
  t.run(suite().bind(params), {in(x), out(result.values), out(result.indices)});
  dispatch<F32, F16, QASYMM8, QASYMM8_SIGNED, S32>(x.format.type, [&]<class T>(T) {
    expect(result.values,
           reference::definition(params, x.view<T>(), result.values.view<T>(), result.indices.view<S32>()));
    Array expected = result.indices;
    detail::oracle::for_each_top(params, x.view<T>(), [&](const Position& to, const Position& from) {
      expected.set(to, static_cast<double>(from[params.axis]));
    });
    expect_equal(result.indices, expected);
  });
  return result;
}

/// The same row along the channels and along the width, alone and beside others.
void expect_top(Case& t, TopK kind, const Values& row, const Values& indices) {
  const int64_t k = std::ssize(indices);
  expect_pixels(top(t, {k, Axis::w, kind}, image(t.format, 1, row)).indices, indices);
  expect_values(top(t, {k, Axis::c, kind}, filled(t.format, {.c = std::ssize(row)}, row)).indices, indices);
  expect_equal(top(t, {k, Axis::c, kind}, filled(t.format, {1, 1, repeats, std::ssize(row)}, row)).indices,
               filled({Type::s32, t.format.order}, {1, 1, repeats, k}, indices));
}

TEST_CASE("top_k matches its definition", "[top_k]") {
  random_cases(100, ranked_types(), [](Case& t) {
    const Array x = t.draw_input(t.draw_shape(6'000, 100'000));
    const Axis axis = t.pick({Axis::n, Axis::h, Axis::w, Axis::w, Axis::c, Axis::c});
    const int64_t k = t.between(1, std::min(x.shape[axis], t.pick<int64_t>({3, 8, 40, 100'000})));
    top(t, {k, axis, t.pick({TopK::greatest, TopK::least})}, x);
  });
}

TEST_CASE("top_k of long lines in any order", "[top_k]") {
  random_cases(20, ranked_types(), [](Case& t) {
    const Axis axis = t.pick({Axis::w, Axis::c});
    Sizes shape{.n = t.between(1, 2)};
    shape[axis] = t.between(300, t.budget(9'000, 70'000) + 300);
    Array x = t.draw_input(shape);
    // Ramps, and peaks at a period that puts them all on a few of a sieve's piles.
    const int64_t period = t.pick({0, 0, 1, 16, 64});
    for (int64_t i = 0; period > 0 && i < x.size(); ++i)
      x.set(i, i % period == 0 ? 120 * static_cast<double>(i) / static_cast<double>(x.size()) : 0);
    top(t,
        {t.pick<int64_t>({1, 5, 32, 100, shape[axis] / 3, shape[axis]}), axis, t.pick({TopK::greatest, TopK::least})},
        x);
  });
}

TEST_CASE("top_k: the lower index first among ties", "[top_k][cases]") {
  fixed_cases(ranked_types(), [](Case& t) {
    const Values row{3, 9, 1, 9, 3, 1, 7};
    expect_values(top(t, {4}, filled(t.format, {.c = 7}, row)).values, {9, 9, 7, 3});
    expect_top(t, TopK::greatest, row, {1, 3, 6, 0});
    expect_top(t, TopK::least, row, {2, 5, 0, 4, 6, 1, 3});
    expect_top(t, TopK::greatest, Values(500, 4), {0, 1, 2});
  });
}

TEST_CASE("top_k takes NaNs first, and handles infinities and signed zeros", "[top_k]") {
  fixed_cases(float_types(), [](Case& t) {
    const Values row{-0.0, inf, -nan, 0.0, -inf, nan, -1, -0.0};
    expect_top(t, TopK::greatest, row, {2, 5, 1, 0, 3, 7, 6, 4});
    expect_top(t, TopK::least, row, {2, 5, 4, 6, 0, 3, 7, 1});
    expect_top(t, TopK::least, Values(500, nan), {0, 1, 2});
    const Array zeros = top(t, {1, Axis::h}, filled(t.format, {1, 2, 1, 32}, {-0.0})).values;
    if (!std::signbit(zeros.get(0))) fail("-0 lost its sign");
  });
}

TEST_CASE("top_k tells apart all of S32", "[top_k]") {
  fixed_cases({Type::s32}, [](Case& t) {
    const Values row{INT32_MIN, INT32_MAX - 1, INT32_MAX, INT32_MIN + 1, INT32_MIN};
    expect_top(t, TopK::greatest, row, {2, 1, 3, 0, 4});
    expect_top(t, TopK::least, row, {0, 4, 3, 1, 2});
  });
}

TEST_CASE("top_k refuses bad arguments and writes nothing", "[top_k]") {
  fixed_cases(ranked_types(), [](Case& t) {
    const Array x(t.format, {.c = 3});
    Array values(t.format, {.c = 2});
    Array indices({Type::s32, t.format.order}, {.c = 2});
    Array one({Type::s32, t.format.order}, {});
    const auto refuse = [&](const char* reason, int64_t k, Array& places) {
      t.expect_refusal(reason, suite().bind(TopKParams{k}), {in(x), out(values), out(places)});
    };
    refuse("top_k: k must be from 0 to 3, got 4", 4, indices);
    refuse("values must have the shape", 1, one);
    refuse("indices must have the shape", 2, one);
    values.quantization.scale *= 2;
    if (t.quantized()) refuse("values must have the quantisation", 2, indices);
  });
}

TEST_CASE("top_k with any arguments", "[any_arguments]") {
  trials(ranked_types(), [](Trial& t) {
    const Slot x = t.input(t.format, t.image());
    const Axis axis = t.choice("axis", Axis::c);
    const TopKParams params{t.number("k", 1, std::clamp<int64_t>(x.shape[axis], 1, 20)), axis,
                            t.choice("kind", TopK::least)};
    Sizes shape = x.shape;
    shape[axis] = params.k;
    t.output(t.format, shape, x.quantization);
    t.output({Type::s32, t.format.order}, shape);
    t.run([&](const Suite& on) { return on.bind(params); });
  });
}

}  // namespace
}  // namespace lathe::test
