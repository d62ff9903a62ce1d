#include "lathe/reference/transpose.hpp"

#include <utility>

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

Array transposed(Case& t, const TransposeParams& params, const Array& x) {
  Array y(x.format, output_shape(params, x.shape), x.quantization);
  t.run(suite().bind(params), {in(x), out(y)});
  return y;
}

TEST_CASE("transpose matches its definition", "[transpose]") {
  random_cases(40, {Type::s32, Type::f16, Type::u8}, [](Case& t) {
    TransposeParams params;
    for (const Axis axis : NHWC::order) std::swap(params[axis], params[static_cast<Axis>(t.between(0, 3))]);
    t.note(text("transpose: ", detail::name_of(params.n), detail::name_of(params.h), detail::name_of(params.w),
                detail::name_of(params.c)));
    const Sizes shape = t.draw_shape(5'000, 200'000);
    const Array x = t.array(t.format, shape, {}, Data::spread);
    const Array y = transposed(t, params, x);
    dispatch<S32, F16, U8>(t.format.type,
                           [&]<class T>(T) { expect(y, reference::definition(params, x.view<T>(), y.view<T>())); });
  });
}

TEST_CASE("transpose gives values worked out by hand, and refuses bad arguments", "[transpose]") {
  fixed_cases(element_types(), [](Case& t) {
    const Array x = filled(t.format, {1, 1, 2, 3}, sequence(0, 5));
    Array y = x;
    expect_values(transposed(t, TransposeParams{.w = Axis::c, .c = Axis::w}, x), {0, 3, 1, 4, 2, 5});
    const Array turned = transposed(t, TransposeParams{Axis::c, Axis::n, Axis::h, Axis::w}, x);
    if (turned.shape != Sizes{3, 1, 1, 2}) fail("the axes went the other way round");
    t.expect_refusal("transpose: each axis of the input must be named once, got c twice",
                     suite().bind(TransposeParams{.w = Axis::c}), {in(x), out(y)});
    t.expect_refusal("output must not overlap input", suite().bind(TransposeParams{}), {in(x), out(y, 0)});
  });
}

TEST_CASE("transpose with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    TransposeParams params;
    for (const Axis axis : NHWC::order) std::swap(params[axis], params[static_cast<Axis>(t.test.between(0, 3))]);
    if (t.wild()) params.w = t.choice("w", Axis::c);
    run_mover(t, params, t.image());
  });
}

}  // namespace
}  // namespace lathe::test
