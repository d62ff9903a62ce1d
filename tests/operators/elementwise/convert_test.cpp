#include "lathe/reference/convert.hpp"

#include <cmath>

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

/// Runs a conversion, and checks it against its definition.
Array converted(Case& t, const Array& x, Format format, const Quantization& quantization = {}, Ties ties = Ties::away,
                bool in_place = false) {
  t.note(text("convert: ties ", ties == Ties::away ? "away" : "to even"));
  const ConvertParams params{ties};
  Array y(format, x.shape, quantization);
  t.run(suite().bind(params), {in(x), in_place ? out(y, 0) : out(y)});
  with_element_type(x.format.type, [&]<class T>(T) {
    const auto check = [&]<class U>(U) { expect(y, reference::definition(params, x.view<T>(), y.view<U>())); };
    if constexpr (ComputeType<T>) {
      with_compute_type(format.type, check);
    } else {
      check(T{});
    }
  });
  return y;
}

/// Puts floats on and beside the points where the quantised value changes, which a reciprocal gets wrong.
void approach_ties(Case& t, Array& x, const Quantization& output) {
  for (int64_t i = 0; i < x.size(); ++i) {
    if (!std::isfinite(x.get(i))) continue;
    const float tie = (static_cast<float>(t.between(-260, 260)) + 0.5F) * output.scale;
    x.set(i, static_cast<double>(std::nextafter(tie, t.pick({-1e9F, tie, 1e9F}))));
  }
}

TEST_CASE("convert matches its definition", "[convert]") {
  random_cases(120, compute_types(), [](Case& t) {
    const Format format{t.pick({Type::f32, Type::f16, Type::qasymm8, Type::qasymm8_signed}),
                        t.pick({Order::nhwc, Order::nchw})};
    Array x = t.draw_input(t.draw_shape(8'000, 200'000));
    Quantization output = t.requantization(format.type, x.quantization);
    const bool quantizes = t.floating() && info(format.type).quantized;
    if (quantizes && t.chance(0.5)) approach_ties(t, x, output);
    if (t.quantized() && t.chance(0.2)) {  // The same real values.
      output = x.quantization;
      output.zero_point += info(format.type).range.lower - info(t.format.type).range.lower;
    }
    const Ties ties = quantizes ? t.pick({Ties::away, Ties::even}) : Ties::away;
    const bool fits = format.order == t.format.order && info(format.type).bytes == info(t.format.type).bytes;
    converted(t, x, format, output, ties, fits && t.chance(0.3));
  });
}

TEST_CASE("convert copies the plain types between layouts", "[convert]") {
  random_cases(20, {Type::s32, Type::u8, Type::s16}, [](Case& t) {
    const Array x = t.draw_input(t.draw_shape(8'000, 200'000));
    expect_equal(converted(t, x, {t.format.type, t.pick({Order::nhwc, Order::nchw})}), x);
  });
}

TEST_CASE("convert gives values worked out by hand", "[convert]") {
  fixed_cases(float_types(), [](Case& t) {
    const Format bytes{Type::qasymm8, t.format.order};
    const Array x = image(t.format, 1, {0.25, 0.75, -0.25, -0.75, 60000, -inf, inf, nan});
    expect_pixels(converted(t, x, bytes, {0.5F, 10}), {11, 12, 9, 8, 255, 0, 255, 10});
    expect_pixels(converted(t, x, bytes, {0.5F, 10}, Ties::even), {10, 12, 10, 8, 255, 0, 255, 10});
    expect_pixels(converted(t, image(bytes, 1, {0, 10, 255}, {0.5F, 10}), t.format), {-5, 0, 122.5});
  });
  fixed_cases({Type::f32}, [](Case& t) {
    expect_pixels(converted(t, image(t.format, 1, {0.49999997, 3e38, -3e38}), {Type::qasymm8_signed}), {0, 127, -128});
    const Array x = image(t.format, 1, {2049, 2051, 65519, 65520, 0x1p-25, 0x1.8p-24, nan});
    expect_pixels(converted(t, x, {Type::f16}), {2048, 2052, 65504, inf, 0, 0x1p-23, nan});
  });
  fixed_cases({Type::qasymm8}, [](Case& t) {
    const Array x = image(t.format, 1, {0, 127, 129, 255}, {1, 128});
    expect_pixels(converted(t, x, {Type::qasymm8_signed}, {1, 0}), {-128, -1, 1, 127});
    expect_pixels(converted(t, x, {Type::qasymm8_signed}, {2, 100}), {36, 99, 101, 127});
  });
}

TEST_CASE("convert keeps every F16 value through F32", "[convert]") {
  fixed_cases({Type::f16}, [](Case& t) {
    Array x(t.format, {1, 1, 256, 256});
    for (int64_t i = 0; i < x.size(); ++i)
      x.set(i, detail::oracle::widen(Half::from_bits(static_cast<std::uint16_t>(i))));
    expect_equal(converted(t, converted(t, x, {Type::f32}), t.format), x);
  });
}

TEST_CASE("convert: rows past 2^31", "[convert][cases]") {
  fixed_cases({Type::qasymm8, Type::u8}, [](Case& t) {
    t.placement = Placement::far;
    for (const Order order : {Order::nhwc, Order::nchw}) {
      expect_pixels(converted(t, image(t.format, 3, sequence(1, 6)), {t.format.type, order}), sequence(1, 6));
    }
  });
}

TEST_CASE("convert refuses bad arguments and writes nothing", "[convert]") {
  fixed_cases(quantized_types(), [](Case& t) {
    const Array x = image(t.format, 1, {1, 2});
    Array y = x;
    t.expect_refusal("convert: quantize_ties must be away", suite().bind(ConvertParams{Ties::even}), {in(x), out(y)});
    t.expect_refusal("output must have the shape", suite().bind(ConvertParams{}),
                     {in(image(t.format, 1, {1})), out(y)});
    y.quantization.scale = -1;
    t.expect_refusal("output needs a positive, finite, normal scale, got -1", suite().bind(ConvertParams{}),
                     {in(x), out(y)});
  });
}

Format any_layout(Trial& t, Type type) { return {type, t.test.pick({Order::nhwc, Order::nchw})}; }

TEST_CASE("convert with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    const ConvertParams params{t.choice("quantize_ties", t.test.floating() || t.wild() ? Ties::even : Ties::away)};
    const Type computed = t.test.pick({Type::f32, Type::f16, Type::qasymm8, Type::qasymm8_signed});
    const Slot x = t.input(t.format, t.image());
    t.output(any_layout(t, t.test.floating() || t.test.quantized() ? computed : t.format.type), x.shape);
    t.run([&](const Suite& on) { return on.bind(params); });
  });
}

}  // namespace
}  // namespace lathe::test
