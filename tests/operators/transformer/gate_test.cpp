#include "lathe/reference/gate.hpp"

#include "harness/activations.hpp"
#include "harness/any_arguments.hpp"

namespace lathe::test {
namespace {

Array gated(Case& t, const GateParams& params, const Array& a, const Array& b,
            std::optional<std::size_t> in_place_of = {}) {
  t.note(text("gate: ", params.activation));
  Array y(a.format, a.shape);
  t.run(suite().bind(params), {in(a), in(b), out(y, in_place_of)});
  dispatch<F32, F16>(a.format.type, [&]<class T>(T) {
    expect(y, reference::definition(params, a.view<T>(), b.view<T>(), y.view<T>()));
  });
  return y;
}

TEST_CASE("gate matches its definition", "[gate]") {
  random_cases(30, float_types(), [](Case& t) {
    const Array a = t.draw_input(t.draw_shape(4'000, 100'000));
    const Array b = t.draw_input(a.shape);
    const GateParams params = t.chance(0.4) ? GateParams{} : GateParams{draw_fused(t, {})};
    gated(t, params, a, b, t.pick<std::optional<std::size_t>>({std::nullopt, 0, 1}));
  });
}

TEST_CASE("gate activates its first input alone, and refuses another shape", "[gate]") {
  fixed_cases(float_types(), [](Case& t) {
    const Array a = image(t.format, 1, {-2, 0, 3});
    const Array b = image(t.format, 1, {5, 6, -7});
    expect_pixels(gated(t, {Activation::relu()}, a, b), {0, 0, -21});
    expect_pixels(gated(t, {}, a, b), {-1.19203, 0, -20.0041}, t.format.type == Type::f16 ? 1e-2 : 1e-4);
    Array y = a;
    t.expect_refusal("gate: b must have the shape", suite().bind(GateParams{}),
                     {in(a), in(image(t.format, 1, {1})), out(y)});
  });
}

TEST_CASE("gate with any arguments", "[any_arguments]") {
  trials(float_types(), [](Trial& t) {
    const GateParams params{t.activation(true)};
    t.output(t.format, t.input(t.format, t.input(t.format, t.image()).shape).shape);
    t.run([&](const Suite& on) { return on.bind(params); },
          in_floats(t, [&](const auto& at) { return reference::definition(params, at(0), at(1), at(2)); }));
  });
}

}  // namespace
}  // namespace lathe::test
