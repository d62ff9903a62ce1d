#include "lathe/reference/adaptive_pool2d.hpp"

#include <utility>

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

/// Runs an adaptive pool, and checks it against its definition.
Array adapted(Case& t, const AdaptivePool2dParams& params, const Array& x, const Quantization& output = {}) {
  t.note(text("adaptive_pool2d: ", params.kind == Pool::max ? "max" : "average", " to ", params.size));
  Array y(x.format, output_shape(params, x.shape), output);
  t.run(suite().bind(params), {in(x), out(y)});
  with_compute_type(x.format.type,
                    [&]<class T>(T) { expect(y, reference::definition(params, x.view<T>(), y.view<T>())); });
  return y;
}

TEST_CASE("adaptive_pool2d matches its definition", "[adaptive_pool2d]") {
  random_cases(100, compute_types(), [](Case& t) {
    const Array x = t.draw_input(t.draw_shape());
    const auto side = [&](int64_t input) { return t.between(1, t.chance(0.6) ? 7 : input + input / 2 + 2); };
    const AdaptivePool2dParams params{t.pick({Pool::max, Pool::average}), {side(x.shape.h), side(x.shape.w)}};
    adapted(t, params, x, t.requantization(t.format.type, x.quantization));
  });
}

TEST_CASE("adaptive_pool2d around its largest small windows, and on many channels", "[adaptive_pool2d]") {
  random_cases(10, compute_types(), [](Case& t) {
    const auto shape =
        t.pick<Sizes>({{1, 44, 44, 19}, {1, 47, 47, 19}, {1, 2, 167, 5}, {2, 10, 5, 300}, {1, 62, 95, 31}});
    const Array x = t.draw_input(shape);
    const Size2d size{shape.h == 62 ? 40 : 3, 3};
    adapted(t, {t.pick({Pool::max, Pool::average}), size}, x, t.requantization(t.format.type, x.quantization));
  });
}

TEST_CASE("adaptive_pool2d with large windows on many channels", "[adaptive_pool2d]") {
  random_cases(12, compute_types(), [](Case& t) {
    const auto [size, shape] = t.pick<std::pair<Size2d, Sizes>>({{2, {2, 16, 17, 32}},
                                                                 {3, {1, 26, 29, 70}},
                                                                 {{1, 3}, {1, 40, 119, 33}},
                                                                 {{9, 8}, {1, 74, 67, 32}},
                                                                 {{2, 1}, {1, 16, 9, 1030}}});
    const Array x = t.draw_input(shape);
    adapted(t, {t.pick({Pool::max, Pool::average}), size}, x, t.requantization(t.format.type, x.quantization));
  });
}

TEST_CASE("adaptive_pool2d takes PyTorch's windows", "[adaptive_pool2d]") {
  fixed_cases(compute_types(), [](Case& t) {
    // Five cells make the windows [0, 2), [1, 4) and [3, 5).
    const Values five{2, 10, 4, 1, 7};
    expect_pixels(adapted(t, {Pool::average, {1, 3}}, image(t.format, 1, five)), {6, 5, 4}, 1e-6);
    expect_pixels(adapted(t, {Pool::max, {3, 1}}, image(t.format, 5, five)), {10, 10, 7});
    expect_pixels(adapted(t, {Pool::max, {1, 2}}, image(t.format, 1, five)), {10, 7});
    expect_pixels(adapted(t, {Pool::average, 3}, image(t.format, 2, {0, 4, 8, 12})), {0, 2, 4, 4, 6, 8, 8, 10, 12});
    expect_pixels(adapted(t, {Pool::max, 2}, image(t.format, 1, {5})), {5, 5, 5, 5});
  });
}

TEST_CASE("adaptive_pool2d rounds bytes away from zero, and requantises", "[adaptive_pool2d]") {
  fixed_cases({Type::qasymm8_signed}, [](Case& t) {
    const Array x = image(t.format, 1, {-2, -1, 0, 2, 3});
    expect_pixels(adapted(t, {Pool::average, {1, 3}}, x), {-2, 0, 3});
    expect_pixels(adapted(t, {Pool::average, {1, 3}}, x, {0.25F, 10}), {4, 11, 20});
    expect_pixels(adapted(t, {Pool::max, {1, 3}}, x, {0.25F, 10}), {6, 18, 22});
  });
}

TEST_CASE("adaptive_pool2d refuses bad arguments and writes nothing", "[adaptive_pool2d]") {
  fixed_cases(compute_types(), [](Case& t) {
    Array y(t.format, {});
    const auto refuse = [&](const char* reason, const AdaptivePool2dParams& params, const Sizes& input = {}) {
      t.expect_refusal(reason, suite().bind(params), {in(Array(t.format, input)), out(y)});
    };
    refuse("adaptive_pool2d: kind must be max or average", {Pool::l2});
    refuse("size.w must be from 1", {Pool::max, {1, 0}});
    refuse("the input's height must be from 1", {}, {.h = 0});
    refuse("output must have the shape", {Pool::max, 2});
  });
}

TEST_CASE("adaptive_pool2d with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const AdaptivePool2dParams params{t.choice("kind", Pool::average),
                                      {t.number("size.h", 1, 5), t.number("size.w", 1, 5)}};
    t.output(t.format, shape_or_any(params, t.input(t.format, t.image()).shape));
    t.run([&](const Suite& on) { return on.bind(params); }, unary(t, params));
  });
}

}  // namespace
}  // namespace lathe::test
