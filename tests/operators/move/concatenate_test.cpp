#include "lathe/reference/concatenate.hpp"

#include <array>
#include <vector>

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

/// Concatenates, and checks the result against its definition.
Array joined(Case& t, Axis axis, const std::vector<Array>& inputs, const Quantization& output = {}) {
  t.note(text("concatenate along ", detail::name_of(axis)));
  const ConcatenateParams params{axis};
  std::vector<Sizes> shapes;
  Arguments arguments;
  for (const Array& x : inputs) {
    shapes.push_back(x.shape);
    arguments.push_back(in(x));
  }
  Array y(t.format, output_shape(params, shapes), output);
  arguments.push_back(out(y));
  t.run(suite().bind(params), arguments);
  with_compute_type(t.format.type, [&]<class T>(T) {
    std::vector<View<const T, NHWC>> views;
    views.reserve(inputs.size());
    for (const Array& x : inputs) views.push_back(x.view<T>());
    expect(y, reference::definition(params, views, y.view<T>()));
  });
  return y;
}

TEST_CASE("concatenate matches its definition", "[concatenate]") {
  random_cases(40, compute_types(), [](Case& t) {
    const Axis axis = t.pick({Axis::n, Axis::h, Axis::w, Axis::c, Axis::c});
    const Sizes largest = t.draw_shape(2'500, 100'000);
    const Quantization output = t.quantization(t.format.type);
    std::vector<Array> inputs;
    for (int64_t left = t.between(1, 4); left > 0; --left) {
      Sizes shape = largest;
      if (t.chance(0.6)) shape[axis] = t.between(0, largest[axis]);
      inputs.push_back(t.array(t.format, shape, t.requantization(t.format.type, output), Data::spread));
    }
    joined(t, axis, inputs, output);
  });
}

TEST_CASE("concatenate gives values worked out by hand", "[concatenate]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array a = filled(t.format, {1, 1, 2, 1}, {1, 2});
    const Array b = filled(t.format, {1, 1, 2, 2}, {3, 4, 5, 6});
    expect_values(joined(t, Axis::c, {a, b, a}), {1, 3, 4, 1, 2, 5, 6, 2});
    expect_values(joined(t, Axis::h, {a, a}), {1, 2, 1, 2});
  });
  fixed_cases(quantized_types(), [](Case& t) {
    // 1.5, -0.5 and -50, and then values that need no rescaling.
    const Array a = image(t.format, 1, {103, 99, 0}, {0.5F, 100});
    expect_pixels(joined(t, Axis::w, {a, image(t.format, 1, {7}, {1, 60})}, {1, 60}), {62, 59, 10, 7});
  });
}

TEST_CASE("concatenate takes its inputs one by one, and those that are in place already", "[concatenate]") {
  Reference backend;
  std::array<float, 6> memory{1, 0, 0, 2, 0, 0};
  const std::array<float, 4> rest{3, 4, 5, 6};
  const View<F32, NHWC> y(memory, {1, 1, 2, 3});
  const View<const F32, NHWC> b(rest, {1, 1, 2, 2});
  const auto a = y.slice(Axis::c, 0, 1);
  CHECK(output_shape(ConcatenateParams{}, a.shape(), b.shape()) == y.shape());
  concatenate(backend, {}, a, b, y);
  CHECK(memory == std::array<float, 6>{1, 3, 4, 2, 5, 6});
  CHECK(validate(ConcatenateParams{}, b, a, y).message() ==
        "concatenate: an input must be its own part of the output or not overlap it");
}

TEST_CASE("concatenate refuses bad arguments and writes nothing", "[concatenate]") {
  fixed_cases({Type::f32}, [](Case& t) {
    const Array a(t.format, {1, 1, 2, 1});
    Array y(t.format, {1, 1, 2, 2});
    t.expect_refusal("concatenate: input 1 must have the shape", suite().bind(ConcatenateParams{}),
                     {in(a), in(Array(t.format, {1, 1, 3, 1})), out(y)});
    t.expect_refusal("output must have the shape", suite().bind(ConcatenateParams{Axis::w}), {in(a), in(a), out(y)});
    t.expect_refusal("there must be at least one input", suite().bind(ConcatenateParams{}), {out(y)});
    t.expect_refusal("axis has the unknown value 4", suite().bind(ConcatenateParams{Axis{4}}), {in(a), in(a), out(y)});
  });
}

TEST_CASE("concatenate with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    const ConcatenateParams params{t.choice("axis", Axis::c)};
    const Quantization shared = t.test.quantization(t.format.type);
    Sizes shape = t.image();
    std::vector<Sizes> inputs(static_cast<std::size_t>(t.test.between(t.wild() ? 0 : 1, 3)));
    for (Sizes& input : inputs) {
      shape[params.axis] = t.test.between(0, 5);
      input = t.input(t.format, shape, t.test.chance(0.7) ? shared : Quantization{}).shape;
    }
    t.output(t.format, shape_or_any(params, inputs), shared);
    t.run([&](const Suite& on) { return on.bind(params); });
  });
}

}  // namespace
}  // namespace lathe::test
