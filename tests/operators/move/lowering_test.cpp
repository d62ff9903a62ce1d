// The lowering kernels together: patches times the reshaped filter is the convolution. All values are small integers,
// so the product is exact in every type.
#include "harness/any_arguments.hpp"
#include "harness/case.hpp"
#include "lathe/ops/im2col.hpp"
#include "lathe/reference/conv2d.hpp"

namespace lathe::test {
namespace {

/// The real values, as F32.
Array real_values(const Array& x) {
  Array result({}, x.shape);
  for (int64_t i = 0; i < x.size(); ++i) result.set(i, x.get(i) - x.quantization.zero_point);
  return result;
}

Array small_integers(Case& t, const Sizes& shape) {
  const Quantization quantization{1, t.quantization(t.format.type).zero_point};
  return t.array(t.format, shape, quantization, Data::few);
}

/// The filter's n, h, w and c are o, h, w and i.
Array convolve(const WindowParams& window, int64_t groups, const Array& x, const Array& filter, const Array* bias) {
  const Array input = real_values(x);
  const Array weights = real_values(filter);
  const Array addends = bias != nullptr ? real_values(*bias) : Array({}, {1, 1, 1, 0});
  const auto [o, h, w, i] = filter.shape;
  Reference backend;
  const Conv2d<F32, NHWC, Reference> conv(backend, {window.stride, window.padding, window.dilation, groups},
                                          Filter<F32>(weights.data<F32>(), Ohwi{o, h, w, i}),
                                          {addends.data<F32>(), static_cast<std::size_t>(addends.size())});
  Array y({}, conv.output_shape(x.shape));
  conv(backend, input.view<F32>(), View<F32, NHWC>(reinterpret_cast<float*>(y.bytes()), y.shape));
  return y;
}

/// The dot product of the rows of two matrices that start at `a_row` and `b_row`.
double dot(const Array& a, const Position& a_row, const Array& b, const Position& b_row) {
  double sum = 0;
  for (int64_t k = 0; k < a.shape.c; ++k) {
    sum += (a.get(a.index(a_row) + k) - a.quantization.zero_point) *
           (b.get(b.index(b_row) + k) - b.quantization.zero_point);
  }
  return sum;
}

TEST_CASE("im2col, a matrix product and col2im make a convolution", "[im2col]") {
  random_cases(12, compute_types(), [](Case& t) {
    const WindowParams w = t.window({1, 3, 3, 5});
    t.note(text(w));
    const Array x = small_integers(t, t.input_for(w, {t.between(1, 2), t.size(5), t.size(10), t.size(9)}));
    const Array filter = small_integers(t, {t.size(9), w.size.h, w.size.w, x.shape.c});
    const Array bias = small_integers(t, {.c = filter.shape.n});
    const Im2colParams params{w.size, w.stride, w.padding, w.dilation, t.floating() && t.chance(0.5)};
    Array patches({t.format.type}, output_shape(params, x.shape), x.quantization);
    t.run(suite().bind(params), {in(x), out(patches)});

    // An `Ohwi` filter's rows suit NHWC patches as they are, and an `Oihw` one's suit NCHW.
    Array rows({t.format.type}, {1, 1, filter.shape.n, patches.shape.c}, filter.quantization);
    detail::for_each_position(filter.shape, [&](const Position& p) {
      const int64_t tap = p.h * w.size.w + p.w;
      const int64_t k = t.format.order == Order::nhwc ? tap * x.shape.c + p.c : p.c * w.size.h * w.size.w + tap;
      rows.set({0, 0, p.n, k}, filter.get(p));
      if (params.bias) rows.set({0, 0, p.n, rows.shape.c - 1}, bias.get(p.n));
    });
    Array columns({}, {1, x.shape.n, patches.shape.w, filter.shape.n});
    detail::for_each_position(
        columns.shape, [&](const Position& p) { columns.set(p, dot(patches, {0, p.h, p.w}, rows, {0, 0, p.c})); });

    const Array expected = convolve(w, 1, x, filter, params.bias ? &bias : nullptr);
    Array y({Type::f32, t.format.order}, expected.shape);
    t.run(suite().bind(Col2imParams{}), {in(columns), out(y)});
    expect_equal(y, expected);
  });
}

TEST_CASE("Depthwise patches times the reshaped filter make a depthwise convolution", "[im2col]") {
  random_cases(12, compute_types(), [](Case& t) {
    const WindowParams w = t.window({3, 3, 5});
    t.note(text(w));
    const Array x = small_integers(t, t.input_for(w, {t.between(1, 2), t.size(5), t.size(10), t.size(20)}));
    const DepthwiseIm2colParams params{w.size,     w.stride,        w.padding,
                                       w.dilation, t.between(1, 3), t.floating() && t.chance(0.5)};
    const int64_t channels = x.shape.c * params.multiplier;
    const Array weights = small_integers(t, {1, w.size.h, w.size.w, channels});
    const Array bias = small_integers(t, {.c = channels});

    Array patches({t.format.type}, output_shape(params, x.shape), x.quantization);
    Array rows({t.format.type}, {1, 1, channels, patches.shape.c}, weights.quantization);
    t.run(suite().bind(params), {in(x), out(patches)});
    t.run(suite().bind(DepthwiseWeightsReshapeParams{}),
          params.bias ? Arguments{in(weights), in(bias), out(rows)} : Arguments{in(weights), out(rows)});

    Array filter(t.format, {channels, w.size.h, w.size.w, 1}, weights.quantization);
    detail::for_each_position(weights.shape,
                              [&](const Position& p) { filter.set({p.c, p.h, p.w, 0}, weights.get(p)); });
    const Array expected = convolve(w, x.shape.c, x, filter, params.bias ? &bias : nullptr);
    Array y({}, expected.shape);
    detail::for_each_position(y.shape, [&](const Position& p) {
      y.set(p, dot(patches, {p.n, p.c, p.h * y.shape.w + p.w}, rows, {0, 0, p.c}));
    });
    expect_equal(y, expected);
  });
}

TEST_CASE("col2im puts each row at its pixel", "[convert]") {
  random_cases(12, compute_types(), [](Case& t) {
    const Array expected = t.draw_input(t.draw_shape(4'000, 50'000));
    Array columns = expected;
    columns.format.order = Order::nhwc;
    columns.shape = {1, expected.shape.n, expected.shape.h * expected.shape.w, expected.shape.c};
    Array y = expected;
    t.run(suite().bind(Col2imParams{}), {in(columns), out(y)});
    expect_equal(y, expected);
  });
}

TEST_CASE("col2im and depthwise_weights_reshape refuse bad arguments and write nothing", "[convert]") {
  fixed_cases(compute_types(), [](Case& t) {
    Array matrix({t.format.type}, {1, 1, 3, repeats});
    Array y = image(t.format, 2, {1, 2, 3, 4});
    t.expect_refusal("col2im: columns must have the shape {n 1, h 1, w 4, c 19}, got {n 1, h 1, w 3, c 19}",
                     suite().bind(Col2imParams{}), {in(matrix), out(y)});
    t.expect_refusal("depthwise_weights_reshape: rows must have the shape {n 1, h 1, w 19, c 4}",
                     suite().bind(DepthwiseWeightsReshapeParams{}), {in(y), out(matrix)});
  });
}

TEST_CASE("col2im with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    Sizes image = t.image();
    if (t.wild()) image[t.test.pick({Axis::n, Axis::h, Axis::c})] = 0;
    t.output(t.format, image, t.input({t.format.type}, {1, image.n, image.h * image.w, image.c}).quantization);
    t.run([](const Suite& on) { return on.bind(Col2imParams{}); });
  });
}

TEST_CASE("depthwise_weights_reshape with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    Sizes filter = t.image();
    filter.n = 1;
    if (t.wild()) filter[t.test.pick({Axis::h, Axis::c})] = 0;
    const Quantization quantization = t.input(t.format, filter).quantization;
    const bool bias = t.test.floating() && t.flag("bias");
    if (bias) t.input(t.format, {.c = filter.c});
    t.output({t.format.type}, {1, 1, filter.c, filter.h * filter.w + (bias ? 1 : 0)}, quantization);
    t.run([](const Suite& on) { return on.bind(DepthwiseWeightsReshapeParams{}); });
  });
}

}  // namespace
}  // namespace lathe::test
