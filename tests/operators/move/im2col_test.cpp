#include "lathe/reference/im2col.hpp"

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

/// Lowers an image, and checks the patches against their definition.
template <class Params>
Array lowered(Case& t, const Params& params, const Array& x) {
  const detail::Lowering lowering(params);
  t.note(text(lowering.name, ": ", lowering.window, ", multiplier ", lowering.multiplier, params.bias ? ", bias" : ""));
  Array patches({x.format.type, Order::nhwc}, output_shape(params, x.shape), x.quantization);
  t.run(suite().bind(params), {in(x), out(patches)});

  // This is the one operator whose result depends on the layout, so its definition must see the same one.
  const bool planar = x.format.order == Order::nchw;
  Array planes(x.format, {x.shape.n, x.shape.c, x.shape.h, x.shape.w}, x.quantization);
  detail::for_each_position(x.shape, [&](const Position& p) { planes.set({p.n, p.c, p.h, p.w}, x.get(p)); });
  with_compute_type(x.format.type, [&]<class T>(T) {
    const View<const T, NHWC> y = patches.view<T>();
    expect(patches, planar ? reference::definition(params, planes.view<T>().reshape(to_layout<NCHW>(x.shape)), y)
                           : reference::definition(params, x.view<T>(), y));
  });
  return patches;
}

TEST_CASE("im2col and depthwise_im2col match their definitions", "[im2col]") {
  random_cases(80, compute_types(), [](Case& t) {
    const WindowParams w = t.window({1, 2, 3, 3, 3, 5, 7});
    const bool depthwise = t.chance(0.45);
    const int64_t multiplier = depthwise && t.chance(0.4) ? t.between(2, 3) : 1;
    const int64_t cost = w.size.h * w.size.w * multiplier + w.stride.h * w.stride.w;
    const Array x = t.draw_input(t.input_for(w, t.draw_shape(20'000 / cost, 250'000 / cost)));
    const bool bias = t.floating() && t.chance(0.4);
    if (depthwise) {
      lowered(t, DepthwiseIm2colParams{w.size, w.stride, w.padding, w.dilation, multiplier, bias}, x);
    } else {
      lowered(t, Im2colParams{w.size, w.stride, w.padding, w.dilation, bias}, x);
    }
  });
}

TEST_CASE("im2col gives values worked out by hand", "[im2col]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array x = filled(t.format, {1, 1, 2, 2}, {1, 10, 2, 20}, {1, 7});
    const double z = x.quantization.zero_point;
    const Padding left{.left = 1};
    expect_values(
        lowered(t, Im2colParams{.window = {1, 2}, .padding = left}, x),
        t.format.order == Order::nhwc ? Values{z, z, 1, 10, 1, 10, 2, 20} : Values{z, 1, z, 10, 1, 2, 10, 20});
    expect_equal(lowered(t, DepthwiseIm2colParams{.window = {1, 2}, .padding = left, .multiplier = 2}, x),
                 filled(t.format, {1, 4, 2, 2}, {z, 1, 1, 2, z, 1, 1, 2, z, 10, 10, 20, z, 10, 10, 20}));
    if (t.floating()) expect_values(lowered(t, Im2colParams{.bias = true}, x), {1, 10, 1, 2, 20, 1});
  });
}

TEST_CASE("im2col refuses bad arguments and writes nothing", "[im2col]") {
  fixed_cases(quantized_types(), [](Case& t) {
    const Array x = image(t.format, 1, {1, 2});
    Array patches({t.format.type}, x.shape, {2, 0});
    t.expect_refusal("im2col: bias needs floats", suite().bind(Im2colParams{.bias = true}), {in(x), out(patches)});
    t.expect_refusal("im2col: patches must have the quantisation", suite().bind(Im2colParams{}), {in(x), out(patches)});
    t.expect_refusal("depthwise_im2col: multiplier must be from 1",
                     suite().bind(DepthwiseIm2colParams{.multiplier = 0}), {in(x), out(patches)});
  });
}

TEST_CASE("im2col and depthwise_im2col with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const auto [size, stride, padding, dilation, ceil_mode] = t.window();
    const Im2colParams params{size, stride, padding, dilation, t.flag("bias", t.test.floating() ? 0.4 : 0.05)};
    const DepthwiseIm2colParams each{size, stride, padding, dilation, t.number("multiplier", 1, 2), params.bias};
    const bool depthwise = t.flag("depthwise");
    const Slot x = t.input(t.format, t.image());
    t.output({t.format.type}, depthwise ? shape_or_any(each, x.shape) : shape_or_any(params, x.shape), x.quantization);
    t.run([&](const Suite& on) { return depthwise ? on.bind(each) : on.bind(params); });
  });
}

}  // namespace
}  // namespace lathe::test
