#include "lathe/reference/decode_boxes.hpp"

#include <numbers>

#include "operators/detection/scenes.hpp"

namespace lathe::test {
namespace {

Array decoded(Case& t, const DecodeBoxesParams& params, const Array& encodings, const Array& anchors) {
  Array boxes(nhwc_f32, output_shape(params, encodings.shape, anchors.shape));
  t.run(suite().bind(params), {in(encodings), in(anchors), out(boxes)}, !suite().on_host);
  expect(boxes, reference::definition(params, encodings.view<F32>(), anchors.view<F32>(), boxes.view<F32>()));
  return boxes;
}

TEST_CASE("decode_boxes matches its definition", "[decode_boxes]") {
  random_cases(50, {Type::f32}, [](Case& t) {
    const Sizes shape{t.between(1, 3), 1, t.size(t.budget(300, 5'000)), t.pick({4, 4, 5, 16})};
    const Array encodings = draw_between(t, shape, -8, 8);
    const Array anchors = draw_between(t, {t.chance(0.7) ? 1 : shape.n, 1, shape.w, 4}, 0, 1);
    decoded(t, {t.pick({10.0F, 1.0F}), 7, t.pick({5.0F, 0.3F}), 3}, encodings, anchors);
  });
}

TEST_CASE("decode_boxes moves and scales its anchors", "[decode_boxes]") {
  fixed_cases({Type::f32}, [](Case& t) {
    const double ln2 = std::numbers::ln2;
    const Array encodings = list_of(5, {0, 0, 0, 0, 9, 5, -2, 5 * ln2, -2 * ln2, 9});
    expect_values(decoded(t, {10, 8, 5, 2}, encodings, list_of(4, {1, 2, 4, 8, 1, 2, 4, 8})),
                  {-1, -2, 3, 6, -1, -2, 7, 2}, 1e-6);
  });
}

TEST_CASE("decode_boxes refuses bad arguments and writes nothing", "[decode_boxes]") {
  fixed_cases({Type::f32}, [](Case& t) {
    Array boxes(nhwc_f32, {1, 1, 2, 4});
    const auto refuse = [&](const char* reason, const DecodeBoxesParams& params, Sizes encodings, Sizes anchors) {
      t.expect_refusal(reason, suite().bind(params), {in({nhwc_f32, encodings}), in({nhwc_f32, anchors}), out(boxes)});
    };
    refuse("decode_boxes: each scale must be positive and finite, got 0", {.h_scale = 0}, boxes.shape, boxes.shape);
    refuse("encodings must have at least 4 channels, got 3", {}, {1, 1, 2, 3}, boxes.shape);
    refuse("encodings must have the height 1, got 2", {}, {1, 2, 1, 4}, boxes.shape);
    refuse("anchors must have the shape", {}, boxes.shape, {1, 1, 3, 4});
    refuse("boxes must have the shape", {}, {2, 1, 2, 4}, boxes.shape);
  });
}

TEST_CASE("decode_boxes with any arguments", "[any_arguments]") {
  trials({Type::f32}, [](Trial& t) {
    const DecodeBoxesParams params = any_scales(t);
    const Slot encodings = t.input(nhwc_f32, {t.test.between(1, 2), 1, t.test.between(1, 9), t.test.between(4, 5)});
    const Slot anchors = t.input(nhwc_f32, {t.test.chance(0.5) ? 1 : encodings.shape.n, 1, encodings.shape.w, 4});
    t.output(nhwc_f32, shape_or_any(params, encodings.shape, anchors.shape));
    t.run([&](const Suite& on) { return on.bind(params); });
  });
}

}  // namespace
}  // namespace lathe::test
