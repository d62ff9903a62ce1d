#include "lathe/reference/compare.hpp"

#include "harness/any_arguments.hpp"

namespace lathe::test {
namespace {

Array compared(Case& t, Compare kind, const Array& a, const Array& b) {
  t.note(text("compare: kind ", static_cast<int>(kind)));
  const CompareParams params{kind};
  Array mask({Type::u8, a.format.order}, output_shape(params, a.shape, b.shape));
  t.run(suite().bind(params), {in(a), in(b), out(mask)});
  with_element_type(a.format.type, [&]<class T>(T) {
    expect(mask, reference::definition(params, a.view<T>(), b.view<T>(), mask.view<U8>()));
  });
  return mask;
}

TEST_CASE("compare matches its definition", "[compare]") {
  random_cases(30, element_types(), [](Case& t) {
    const Sizes shape = t.draw_shape(4'000, 100'000);
    const Array a = t.draw_input(t.broadcast_from(shape));
    const Array b = t.chance(0.5) ? t.array(t.format, a.shape, a.quantization, t.pick({Data::few, Data::spread}))
                                  : t.draw_input(t.broadcast_from(shape));
    compared(t, static_cast<Compare>(t.between(0, 5)), a, b);
  });
}

TEST_CASE("compare gives masks worked out by hand", "[compare]") {
  fixed_cases(element_types(), [](Case& t) {
    const Array a = image(t.format, 1, {1, 2, 3});
    // In 8 bits, the real value 2 under another quantisation.
    const Array b = t.quantized() ? filled(t.format, {}, {11}, {0.25F, 3}) : filled(t.format, {}, {2});
    for (int kind = 0; const Values& mask : {Values{0, 1, 0}, {1, 0, 1}, {1, 0, 0}, {1, 1, 0}, {0, 0, 1}, {0, 1, 1}})
      expect_pixels(compared(t, static_cast<Compare>(kind++), a, b), mask);
    Array mask({Type::u8, t.format.order}, a.shape);
    t.expect_refusal("compare: along w a and b must have one size", suite().bind(CompareParams{}),
                     {in(a), in(image(t.format, 1, {1, 2})), out(mask)});
    if (!t.floating()) return;
    for (int kind = 0; kind <= 5; ++kind)
      expect_pixels(compared(t, static_cast<Compare>(kind), image(t.format, 1, {nan}), b), {kind == 1 ? 1.0 : 0.0});
  });
}

TEST_CASE("compare with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    const CompareParams params{t.choice("kind", Compare::greater_equal)};
    const Sizes shape = t.image();
    const Sizes a = t.input(t.format, t.test.broadcast_from(shape)).shape;
    t.output({Type::u8, t.format.order},
             shape_or_any(params, a, t.input(t.format, t.test.broadcast_from(shape)).shape));
    t.run([&](const Suite& on) { return on.bind(params); });
  });
}

}  // namespace
}  // namespace lathe::test
