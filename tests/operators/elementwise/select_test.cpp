#include "lathe/reference/select.hpp"

#include "harness/any_arguments.hpp"

namespace lathe::test {
namespace {

Array selection(Case& t, const Array& mask, const Array& a, const Array& b) {
  Array y(a.format, output_shape(SelectParams{}, mask.shape, a.shape, b.shape), a.quantization);
  t.run(suite().bind(SelectParams{}),
        {in(mask), in(a), in(b), b.shape == y.shape && t.chance(0.2) ? out(y, 2) : out(y)});
  return y;
}

TEST_CASE("select matches its definition", "[select]") {
  random_cases(40, {Type::f16, Type::s32, Type::u8}, [](Case& t) {
    const Sizes shape = t.draw_shape(4'000, 100'000);
    const Array mask =
        t.array({Type::u8, t.format.order}, t.broadcast_from(shape), {}, t.pick({Data::few, Data::extreme}));
    const Array a = t.draw_input(t.broadcast_from(shape));
    const Array b = t.draw_input(t.broadcast_from(shape));
    const Array y = selection(t, mask, a, b);
    dispatch<F16, S32, U8>(t.format.type, [&]<class T>(T) {
      expect(y, reference::definition(SelectParams{}, mask.view<U8>(), a.view<T>(), b.view<T>(), y.view<T>()));
    });
  });
}

TEST_CASE("select gives values worked out by hand, and refuses bad arguments", "[select]") {
  fixed_cases(element_types(), [](Case& t) {
    const Array mask = filled({Type::u8, t.format.order}, {.w = 4}, {1, 0, 128, 0});
    Array a = image(t.format, 1, {1, 2, 3, 4});
    expect_pixels(selection(t, mask, a, filled(t.format, {}, {9})), {1, 9, 3, 9});
    const Array two = image(t.format, 1, {1, 2});
    const Call call = suite().bind(SelectParams{});
    t.expect_refusal("select: along w the mask must have the size 1, or the others' 2, got 4", call,
                     {in(mask), in(two), in(two), out(a)});
    if (t.quantized())
      t.expect_refusal("b must have the quantisation", call,
                       {in(mask), in(Array(a)), in(filled(t.format, {}, {9}, {2, 0})), out(a)});
  });
}

TEST_CASE("select with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    const Sizes shape = t.image();
    const Slot mask = t.input({Type::u8, t.format.order}, t.test.broadcast_from(shape));
    const Slot a = t.input(t.format, t.test.broadcast_from(shape));
    const Slot b = t.input(t.format, t.test.broadcast_from(shape), a.quantization);
    t.output(t.format, shape_or_any(SelectParams{}, mask.shape, a.shape, b.shape), a.quantization);
    t.run([&](const Suite& on) { return on.bind(SelectParams{}); });
  });
}

}  // namespace
}  // namespace lathe::test
