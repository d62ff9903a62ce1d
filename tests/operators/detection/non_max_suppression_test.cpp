#include "lathe/reference/non_max_suppression.hpp"

#include "operators/detection/scenes.hpp"

namespace lathe::test {
namespace {

/// Checks both outputs against the definition, and returns the rows before the padding.
Values selection(Case& t, const NonMaxSuppressionParams& params, const Array& boxes, const Array& scores) {
  t.note(text("non_max_suppression: ", params.max_per_class, " a class, IoU ", params.iou_threshold, ", score ",
              params.score_threshold.value_or(NAN), params.format == BoxFormat::center ? ", centres" : ""));
  Array selected(nhwc_s32, output_shape(params, boxes.shape, scores.shape)[0]);
  Array count(nhwc_s32, {});
  t.run(suite().bind(params), {in(boxes), in(scores), out(selected), out(count)}, !suite().on_host);
  expect(selected,
         reference::definition(params, boxes.view<F32>(), scores.view<F32>(), selected.view<S32>(), count.view<S32>()));
  Values rows;
  for (int64_t i = 0; i < selected.size() && selected.get(i) >= 0; ++i) rows.push_back(selected.get(i));
  expect_values(count, {static_cast<double>(rows.size()) / 3});
  return rows;
}

/// For one image with one class.
void expect_selection(Case& t, const NonMaxSuppressionParams& params, const Values& boxes, const Values& scores,
                      const Values& indices) {
  Values rows;
  for (const double index : indices) rows.insert(rows.end(), {0, 0, index});
  if (selection(t, params, list_of(4, boxes), list_of(std::ssize(scores), scores)) != rows) fail("other boxes");
}

TEST_CASE("non_max_suppression matches its definition", "[non_max_suppression]") {
  random_cases(100, {Type::f32}, [](Case& t) {
    NonMaxSuppressionParams params{t.pick<int64_t>({1, 3, 20, 100, INT64_MAX}),
                                   t.pick({0.0F, 0.1F, 0.25F, 0.5F, 1.0F})};
    if (t.chance(0.5)) params.score_threshold = t.pick({-2.0F, 0.0F, 0.5F});
    params.format = t.pick({BoxFormat::corners, BoxFormat::center});
    const Array boxes = draw_between(t, {t.between(1, 2), 1, t.size(t.budget(200, 1'500)), 4}, -0.1, 1);
    selection(t, params, boxes, draw_between(t, {boxes.shape.n, 1, t.between(1, 4), boxes.shape.w}, -1, 1));
  });
}

TEST_CASE("non_max_suppression: thresholds, ties and formats", "[non_max_suppression][cases]") {
  fixed_cases({Type::f32}, [](Case& t) {
    // Each of the first three shares half of its union with the next. The first and the third share a fifth.
    const Values boxes{0, 0, 1, 3, 0, 1, 1, 4, 0, 2, 1, 5, 7, 7, 8, 8};
    expect_selection(t, {9, 0.5F}, boxes, {4, 3, 2, 5}, {3, 0, 1, 2});
    expect_selection(t, {9, 0.49F}, boxes, {4, 3, 2, 5}, {3, 0, 2});
    expect_selection(t, {9, 0.1F}, boxes, {1, 1, 1, 1}, {0, 3});
    expect_selection(t, {2, 0.49F}, boxes, {4, 3, 2, 5}, {3, 0});
    expect_selection(t, {0, 0.49F}, boxes, {4, 3, 2, 5}, {});
    expect_selection(t, {9, 0.5F, 3}, boxes, {4, 3, 2, 5}, {3, 0});
    expect_selection(t, {9, 0.49F}, boxes, {nan, -inf, -0.0, 0.0}, {2, 3});
    expect_selection(t, {9, 0.49F}, {1, 3, 0, 0, 0, 4, 1, 1}, {2, 1}, {0});
    expect_selection(t, {9, 0.49F, {}, BoxFormat::center}, {0, 0, 3, 1, 1, 0, 3, 1, 0, 1, 3, 1}, {3, 2, 1}, {0, 2});
    expect_selection(t, {9, 0}, {0, 0, 0, 1, 0, 0, 1, nan, 0, 0, 1, 1, 0, 0, 0, 1}, {4, 3, 2, 1}, {0, 1, 2, 3});
  });
}

TEST_CASE("non_max_suppression lists images, then classes, without gaps", "[non_max_suppression]") {
  fixed_cases({Type::f32}, [](Case& t) {
    const Array boxes = filled(nhwc_f32, {2, 1, 2, 4}, {0, 0, 1, 1, 2, 2, 3, 3});
    const Values rows = selection(t, {2, 0.5F, 0}, boxes, filled(nhwc_f32, {2, 1, 2, 2}, {0, 1, 0, 0, 1, 2, 3, 0}));
    if (rows != Values{0, 0, 1, 1, 0, 1, 1, 0, 0, 1, 1, 0}) fail("other rows");
    if (!selection(t, {}, {nhwc_f32, {1, 1, 0, 4}}, {nhwc_f32, {1, 1, 2, 0}}).empty()) fail("rows without boxes");
  });
}

TEST_CASE("non_max_suppression refuses bad arguments and writes nothing", "[non_max_suppression]") {
  fixed_cases({Type::f32}, [](Case& t) {
    Array selected(nhwc_s32, {1, 1, 2, 3});
    Array count(nhwc_s32, {});
    const auto refuse = [&](const char* reason, const NonMaxSuppressionParams& params, Sizes scores = {.c = 2}) {
      t.expect_refusal(reason, suite().bind(params),
                       {in({nhwc_f32, {1, 1, 2, 4}}), in({nhwc_f32, scores}), out(selected), out(count)});
    };
    refuse("non_max_suppression: max_per_class must not be negative, got -1", {-1});
    refuse("iou_threshold must be from 0 to 1, got 1.5", {2, 1.5F});
    refuse("score_threshold must not be NaN", {2, 0.5F, NAN});
    refuse("scores must have the shape", {}, {.w = 2});
    refuse("selected must have the shape", {1});
  });
}

TEST_CASE("non_max_suppression with any arguments", "[any_arguments]") {
  trials({Type::f32}, [](Trial& t) {
    NonMaxSuppressionParams params{t.number("max_per_class", 0, 5), t.real("iou_threshold", 0.2F)};
    if (t.flag("has a threshold")) params.score_threshold = t.real("score_threshold", 0);
    params.format = t.choice("format", BoxFormat::center);
    const Slot boxes = t.input(nhwc_f32, {t.test.between(1, 2), 1, t.test.between(1, 20), 4});
    const Slot scores = t.input(nhwc_f32, {boxes.shape.n, 1, t.test.between(1, 3), boxes.shape.w});
    for (const Sizes& shape : shapes_or_any(params, boxes.shape, scores.shape)) t.output(nhwc_s32, shape);
    t.run([&](const Suite& on) { return on.bind(params); });
  });
}

}  // namespace
}  // namespace lathe::test
