#include "lathe/reference/detect.hpp"

#include "operators/detection/scenes.hpp"

namespace lathe::test {
namespace {

struct Detected {
  Array rows, count;
};

/// Checks both outputs against the definition.
Detected detected(Case& t, const DetectParams& params, const Array& encodings, const Array& scores,
                  const Array& anchors) {
  t.note(text("detect: ", params.suppression == Suppression::fast ? "fast, " : "regular, ", params.classes,
              " classes, at most ", params.max_detections, ", ", params.max_classes_per_detection, " and ",
              params.detections_per_class, ", score ", params.score_threshold, ", IoU ", params.iou_threshold));
  const auto [rows, count] = output_shape(params, encodings.shape, scores.shape, anchors.shape);
  Detected result{{nhwc_f32, rows}, {nhwc_s32, count}};
  t.run(suite().bind(params), {in(encodings), in(scores), in(anchors), out(result.rows), out(result.count)},
        !suite().on_host);
  expect(result.rows, reference::definition(params, encodings.view<F32>(), scores.view<F32>(), anchors.view<F32>(),
                                            result.rows.view<F32>(), result.count.view<S32>()));
  Reference host;
  Tensor<F32, NHWC, Reference> unused(host, rows);
  Tensor<S32, NHWC, Reference> counts(host, count);
  detect(host, params, encodings.view<F32>(), scores.view<F32>(), anchors.view<F32>(), unused, counts);
  expect_values(result.count, Values(counts.view().data(), counts.view().data() + count.n));
  return result;
}

/// On three boxes, of which the first two share half of their union. `found` has each row's box, class and score.
void expect_detections(Case& t, const DetectParams& params, const Values& scores, double count, const Values& found) {
  const std::array<Values, 3> corners{{{0, 0, 2, 3}, {0, 1, 2, 4}, {6, 6, 8, 8}}};
  const Detected result = detected(t, params, {nhwc_f32, {1, 1, 3, 4}}, list_of(std::ssize(scores) / 3, scores),
                                   list_of(4, {1, 1.5, 2, 3, 1, 2.5, 2, 3, 7, 7, 2, 2}));
  Values rows;
  for (std::size_t i = 0; i < found.size(); i += 3) {
    const Values& box = corners.at(static_cast<std::size_t>(found[i]));
    rows.insert(rows.end(), {box[0], box[1], box[2], box[3], found[i + 1], found[i + 2]});
  }
  rows.resize(static_cast<std::size_t>(6 * params.max_detections * params.max_classes_per_detection));
  expect_values(result.rows, rows);
  expect_values(result.count, {count});
}

TEST_CASE("detect matches its definition", "[detect]") {
  random_cases(100, {Type::f32}, [](Case& t) {
    const DetectParams params{t.size(t.pick({4, 40})),
                              t.pick({1, 3, 10, 100}),
                              t.pick({-INFINITY, -20.0F, 0.0F, 0.75F}),
                              t.pick({0.0F, 0.1F, 0.25F, 0.6F, 1.0F}),
                              t.pick({Suppression::fast, Suppression::regular}),
                              t.pick({1, 1, 2, 5}),
                              t.pick({1, 4, 100})};
    const Sizes shape{t.between(1, 3), 1, t.size(t.budget(200, 2'000)), t.pick({4, 4, 6})};
    const Array encodings = draw_between(t, shape, -2, 2);
    const Array scores = draw_between(t, with_channels(shape, params.classes + t.between(0, 1)), -1, 1);
    detected(t, params, encodings, scores, draw_between(t, {t.chance(0.7) ? 1 : shape.n, 1, shape.w, 4}, 0, 1));
  });
}

TEST_CASE("detect in its fast form", "[detect][cases]") {
  fixed_cases({Type::f32}, [](Case& t) {
    const Values scores{9, 1, 4, 9, 5, 2, 9, 3, 3};  // The first column is the background's.
    expect_detections(t, {2, 4, 3, 0.4F}, scores, 2, {1, 0, 5, 2, 0, 3});
    expect_detections(t, {2, 4, 3.5F, 0.5F}, scores, 2, {1, 0, 5, 0, 1, 4});
    expect_detections(t, {3, 2, 0, 0.4F}, scores, 2, {0, 0, 9, 2, 0, 9});
    expect_detections(t, {2, 3, 0, 0.4F, Suppression::fast, 2}, scores, 2, {1, 0, 5, 1, 1, 2, 2, 0, 3, 2, 1, 3});
    expect_detections(t, {2, 3, 0, 0.5F}, {nan, 1, nan, nan, 2, nan}, 2, {2, 0, 2, 0, 1, 1});
    expect_detections(t, {2, 0}, scores, 0, {});
  });
}

TEST_CASE("detect in its regular form", "[detect][cases]") {
  fixed_cases({Type::f32}, [](Case& t) {
    const Values scores{1, 4, 5, 2, 4, 4};
    expect_detections(t, {2, 5, 0, 0.4F, Suppression::regular}, scores, 4, {1, 0, 5, 2, 0, 4, 0, 1, 4, 2, 1, 4});
    expect_detections(t, {2, 2, 0, 0.4F, Suppression::regular}, scores, 2, {1, 0, 5, 2, 0, 4});
    expect_detections(t, {2, 5, 0, 0.4F, Suppression::regular, 1, 1}, scores, 2, {1, 0, 5, 0, 1, 4});
  });
}

TEST_CASE("detect refuses bad arguments and writes nothing", "[detect]") {
  fixed_cases({Type::f32}, [](Case& t) {
    const Array boxes(nhwc_f32, {1, 1, 2, 4});
    Array rows(nhwc_f32, {1, 1, 10, 6});
    Array count(nhwc_s32, {});
    const auto refuse = [&](const char* reason, const DetectParams& params) {
      t.expect_refusal(reason, suite().bind(params), {in(boxes), in(boxes), in(boxes), out(rows), out(count)});
    };
    refuse("detect: classes must be from 1", {0});
    refuse("scores must have the shape {n 1, h 1, w 2, c 3}", {2});
    refuse("scores must have the shape {n 1, h 1, w 2, c 5}", {5});
    refuse("detections must have the shape", {4, 9});
    refuse("iou_threshold must be from 0 to 1", {4, 10, 0, NAN});
    refuse("detections_per_class must be from 1", {.classes = 4, .detections_per_class = 0});
  });
}

TEST_CASE("detect with any arguments", "[any_arguments]") {
  trials({Type::f32}, [](Trial& t) {
    const int64_t classes = t.test.between(1, 10);
    const DetectParams params{t.number("classes", classes),
                              t.number("max_detections", 0, 6),
                              t.real("score_threshold", 0),
                              t.real("iou_threshold", 0.2F),
                              t.choice("suppression", Suppression::regular),
                              t.number("max_classes_per_detection", 1, 3),
                              t.number("detections_per_class", 1, 4),
                              any_scales(t)};
    const Sizes encodings = t.input(nhwc_f32, {t.test.between(1, 2), 1, t.test.between(1, 20), 4}).shape;
    const Sizes scores = t.input(nhwc_f32, with_channels(encodings, classes + t.test.between(0, 1))).shape;
    const Sizes anchors = t.input(nhwc_f32, {1, 1, encodings.w, 4}).shape;
    const auto [rows, count] = shapes_or_any(params, encodings, scores, anchors);
    t.output(nhwc_f32, rows);
    t.output(nhwc_s32, count);
    t.run([&](const Suite& on) { return on.bind(params); });
  });
}

}  // namespace
}  // namespace lathe::test
