// Instances: F32, in NHWC.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/boxes.hpp"

namespace lathe {

enum class BoxFormat : std::uint8_t {
  corners,  ///< (y1, x1, y2, x2): either pair of opposite corners, in either order.
  center,   ///< (x, y, width, height)
};

struct NonMaxSuppressionParams {
  /// The most boxes that are selected for one class of one image. It may exceed the number of boxes.
  std::int64_t max_per_class = std::numeric_limits<std::int64_t>::max();
  /// A box is dropped if its intersection over union with a selected one is above this. From 0 to 1.
  float iou_threshold = 0.5F;
  /// Only scores above it count.
  std::optional<float> score_threshold{};
  BoxFormat format = BoxFormat::corners;
};

namespace detail {

LATHE_COMPACT inline Shape<NHWC> selected_shape(Check& check, const NonMaxSuppressionParams& params,
                                                const Shape<NHWC>& boxes, const Shape<NHWC>& scores) {
  check.that(params.max_per_class >= 0, "max_per_class must not be negative, got ", params.max_per_class);
  check_thresholds(check, params.iou_threshold, params.score_threshold.value_or(0));
  check.enumerator("format", params.format, BoxFormat::center);
  check_box_list(check, "boxes", boxes);
  check.that(boxes.c == 4, "boxes must have 4 channels, got ", boxes.c);
  check.sizes("scores", scores);
  const Shape<NHWC> expected{boxes.n, 1, scores.w, boxes.w};
  if (!check.that(scores == expected, "scores must have the shape ", InOrder<Shape<NHWC>>{expected, NHWC::order},
                  ", got ", InOrder<Shape<NHWC>>{scores, NHWC::order})) {
    return {};
  }
  const std::int64_t rows = scores.n * scores.w * std::min(params.max_per_class, boxes.w);
  check.within("the most rows that can be selected", rows, 0);
  return {1, 1, rows, 3};
}

LATHE_COMPACT inline Validation validate_non_max_suppression(const NonMaxSuppressionParams& params,
                                                             const Operand& boxes, const Operand& scores,
                                                             const Operand& selected, const Operand& count) {
  Check check("non_max_suppression");
  check.input("boxes", boxes);
  check.input("scores", scores);
  check.output("selected", selected, selected_shape(check, params, boxes.shape, scores.shape));
  check.output("count", count, {});
  for (const auto& [name, input] : {std::pair{"boxes", &boxes}, {"scores", &scores}}) {
    check.disjoint("selected", selected, name, *input);
    check.disjoint("count", count, name, *input);
  }
  check.disjoint("count", count, "selected", selected);
  return check.result();
}

/// A task is one class of one image. It fills its own share of the rows, and `finish` closes the gaps.
struct NonMaxSuppressionJob {
  NonMaxSuppressionParams params;
  View<const F32, NHWC> boxes, scores;
  View<S32, NHWC> selected, count;

  std::int64_t tasks() const { return selected.empty() ? 0 : scores.shape().n * scores.shape().w; }

  std::int64_t scratch_bytes() const {
    Carver memory;
    if (tasks() > 0) suppressor(memory);
    return memory.bytes();
  }

  void run(Range tasks, std::byte* scratch) const {
    if (tasks.empty()) return;
    Carver memory(scratch);
    Suppressor lists = suppressor(memory);
    const std::int32_t least =
        params.score_threshold ? rank_key(*params.score_threshold) + 1 : std::numeric_limits<std::int32_t>::min();
    for (std::int64_t task = tasks.begin; task < tasks.end; ++task) {
      const std::int64_t image = task / scores.shape().w;
      const std::int64_t label = task % scores.shape().w;
      const float* const list = scores.data({.n = image, .w = label});
      std::int64_t row = task * share();
      lists.run(
          boxes.shape().w, std::identity{}, [list](std::int64_t box) { return list[box]; }, least,
          [&](std::int64_t box) { return corners(boxes.data({.n = image, .w = box})); },
          [&](std::int64_t box, const Box& /*corners*/) { put(row++, {image, label, box}); });
      for (; row < (task + 1) * share(); ++row) put(row, {-1, -1, -1});
    }
  }

  void finish() const {
    std::int32_t rows = 0;
    for (std::int64_t row = 0; row < selected.shape().w; ++row) {
      std::int32_t* const from = selected.data({.w = row});
      if (*from >= 0 && rows++ != row) std::swap_ranges(from, from + 3, selected.data({.w = rows - 1}));
    }
    *count.data() = rows;
  }

 private:
  std::int64_t share() const { return std::min(params.max_per_class, boxes.shape().w); }
  Suppressor suppressor(Carver& memory) const { return {memory, boxes.shape().w, share(), params.iou_threshold}; }

  Box corners(const float* b) const {
    if (params.format == BoxFormat::center) {
      const float half_w = opaque(b[2] / 2);
      const float half_h = opaque(b[3] / 2);
      return {b[1] - half_h, b[0] - half_w, b[1] + half_h, b[0] + half_w};
    }
    const auto [ymin, ymax] = std::minmax(b[0], b[2]);
    const auto [xmin, xmax] = std::minmax(b[1], b[3]);
    return {ymin, xmin, ymax, xmax};
  }

  void put(std::int64_t row, const std::array<std::int64_t, 3>& numbers) const {
    std::int32_t* to = selected.data({.w = row});
    for (const std::int64_t number : numbers) *to++ = static_cast<std::int32_t>(number);
  }
};

///     static void run(Backend&, const NonMaxSuppressionParams&, boxes, scores, selected, count);
///
/// All but `count` may be empty.
template <class T, class Layout, class Backend>
struct NonMaxSuppressionImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_non_max_suppression(Backend& backend, const NonMaxSuppressionParams& params,
                             const ViewOn<const T, Layout, Backend>& boxes,
                             const ViewOn<const T, Layout, Backend>& scores,
                             const ViewOn<S32, Layout, Backend>& selected, const ViewOn<S32, Layout, Backend>& count) {
  const FloatScope scope;
  require(validate_non_max_suppression(params, describe(boxes), describe(scores), describe(selected), describe(count)));
  NonMaxSuppressionImpl<T, Layout, Backend>::run(backend, params, boxes, scores, selected, count);
}

}  // namespace detail

/// Of `selected` and of `count`.
inline std::array<Shape<NHWC>, 2> output_shape(const NonMaxSuppressionParams& params, const Shape<NHWC>& boxes,
                                               const Shape<NHWC>& scores) {
  const detail::FloatScope scope;
  detail::Check check("non_max_suppression");
  const Shape<NHWC> selected = detail::selected_shape(check, params, boxes, scores);
  check.enforce();
  return {selected, Shape<NHWC>{}};
}

template <detail::DescribedFloats Boxes, detail::DescribedFloats Scores, detail::DescribedAs<S32, NHWC> Selected,
          detail::DescribedAs<S32, NHWC> Count>
Validation validate(const NonMaxSuppressionParams& params, const Boxes& boxes, const Scores& scores,
                    const Selected& selected, const Count& count) {
  const detail::FloatScope scope;
  return detail::validate_non_max_suppression(params, detail::describe(boxes), detail::describe(scores),
                                              detail::describe(selected), detail::describe(count));
}

/// ONNX's NonMaxSuppression of `boxes` {n, 1, boxes, 4} by `scores` {n, 1, classes, boxes}. The first `count` rows of
/// `selected` {1, 1, rows, 3} are (image, class, box), and the others are -1.
template <BackendType Backend, detail::FloatsOn<Backend> Boxes, detail::FloatsOn<Backend> Scores,
          detail::OutputOf<S32, NHWC, Backend> Selected, detail::OutputOf<S32, NHWC, Backend> Count>
void non_max_suppression(Backend& backend, const NonMaxSuppressionParams& params, const Boxes& boxes,
                         const Scores& scores, Selected&& selected, Count&& count) {
  detail::run_non_max_suppression<F32, NHWC>(backend, params, boxes.const_view(), scores.const_view(),
                                             std::forward<Selected>(selected).view(),
                                             std::forward<Count>(count).view());
}

LATHE_DETAIL_EXPLAIN(non_max_suppression, NonMaxSuppressionParams);

template <>
struct detail::OperatorFor<NonMaxSuppressionParams> : Computes {
  static constexpr std::string_view name = "non_max_suppression";
  static constexpr bool on_host = true;
  template <class T>
  using Result = std::tuple<S32, S32>;
  static void call(auto&... arguments) { non_max_suppression(arguments...); }
};

}  // namespace lathe

#define LATHE_INSTANCE_non_max_suppression(T, L, B)                                                  \
  void lathe::detail::run_non_max_suppression<T, L, B>(                                              \
      B&, const lathe::NonMaxSuppressionParams&, LATHE_DETAIL_IN(T, L, B), LATHE_DETAIL_IN(T, L, B), \
      LATHE_DETAIL_OUT(lathe::S32, L, B), LATHE_DETAIL_OUT(lathe::S32, L, B))
