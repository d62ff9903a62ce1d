// Instances: F32, in NHWC.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <numeric>
#include <string_view>
#include <tuple>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/decode_boxes.hpp"

namespace lathe {

enum class Suppression : std::uint8_t {
  fast,     ///< Once for all classes, by each box's best score.
  regular,  ///< For each class by itself.
};

struct DetectParams {
  /// The scores have as many columns, or a first one more for the background, which is skipped.
  std::int64_t classes = 1;
  std::int64_t max_detections = 10;
  /// Only scores of at least this count.
  float score_threshold = 0;
  /// A box is dropped if its intersection over union with a chosen one is above this. From 0 to 1.
  float iou_threshold = 0.5F;
  Suppression suppression = Suppression::fast;
  /// The rows of each detection in the fast form, which are its best classes.
  std::int64_t max_classes_per_detection = 1;
  /// The most detections of one class in the regular form.
  std::int64_t detections_per_class = 100;
  DecodeBoxesParams scales{};
};

namespace detail {

LATHE_COMPACT inline Shape<NHWC> detections_shape(Check& check, const DetectParams& params,
                                                  const Shape<NHWC>& encodings, const Shape<NHWC>& scores,
                                                  const Shape<NHWC>& anchors) {
  check.within("classes", params.classes, 1, 1 << 24);  // F32 holds them.
  check.within("max_detections", params.max_detections, 0);
  check_thresholds(check, params.iou_threshold, params.score_threshold);
  check.enumerator("suppression", params.suppression, Suppression::regular);
  check.within("max_classes_per_detection", params.max_classes_per_detection, 1);
  check.within("detections_per_class", params.detections_per_class, 1);
  decoded_shape(check, params.scales, encodings, anchors);
  if (!check.sizes("scores", scores)) return {};
  const Shape<NHWC> expected{encodings.n, 1, encodings.w, params.classes + (scores.c > params.classes ? 1 : 0)};
  check.that(scores == expected, "scores must have the shape ", InOrder<Shape<NHWC>>{expected, NHWC::order}, ", got ",
             InOrder<Shape<NHWC>>{scores, NHWC::order});
  const Shape<NHWC> shape{encodings.n, 1, params.max_detections * params.max_classes_per_detection, 6};
  check.sizes("detections", shape);
  return shape;
}

LATHE_COMPACT inline Validation validate_detect(const DetectParams& params, const Operand& encodings,
                                                const Operand& scores, const Operand& anchors,
                                                const Operand& detections, const Operand& count) {
  Check check("detect");
  const std::array inputs{std::pair{"encodings", &encodings}, std::pair{"scores", &scores},
                          std::pair{"anchors", &anchors}};
  for (const auto& [name, input] : inputs) check.input(name, *input);
  check.output("detections", detections, detections_shape(check, params, encodings.shape, scores.shape, anchors.shape));
  check.output("count", count, {.n = encodings.shape.n});
  for (const auto& [name, input] : inputs) {
    check.disjoint("detections", detections, name, *input);
    check.disjoint("count", count, name, *input);
  }
  check.disjoint("count", count, "detections", detections);
  return check.result();
}

/// A task is an image.
struct DetectJob {
  DetectParams params;
  View<const F32, NHWC> encodings, scores, anchors;
  View<F32, NHWC> detections;
  View<S32, NHWC> count;

  std::int64_t tasks() const { return count.shape().n; }

  std::int64_t scratch_bytes() const {
    Carver memory;
    lay_out(memory);
    return memory.bytes();
  }

  void run(Range images, std::byte* scratch) const {
    Carver memory(scratch);
    Workspace space = lay_out(memory);
    for (std::int64_t image = images.begin; image < images.end; ++image) {
      for (std::int64_t row = 0; row < detections.shape().w; ++row) put(image, row, {});
      std::int64_t found = 0;
      if (!scores.empty() && !detections.empty()) {
        for (std::int64_t box = 0; box < boxes(); ++box) space.best[box] = best_of(row_of(image, box));
        found = params.suppression == Suppression::fast ? fast(image, space) : regular(image, space);
      }
      count[{.n = image}] = static_cast<std::int32_t>(found);
    }
  }

 private:
  /// A row of the output.
  struct Detection {
    Box box;
    float label, score;
  };

  struct Workspace {
    Suppressor suppressor;
    float* best;         ///< Each box's score.
    Ranked* classes;     ///< Of one box, in the fast form.
    std::int32_t* live;  ///< The boxes that can still matter, in the regular form.
    Detection *leaders, *newcomers, *merged;
  };

  std::int64_t boxes() const { return scores.shape().w; }

  Workspace lay_out(Carver& memory) const {
    const bool each = params.suppression == Suppression::regular;
    const std::int64_t most = std::min(params.max_detections, each ? params.detections_per_class : max_parameter);
    const std::int64_t listed = each ? std::min(params.max_detections, boxes() * params.classes) : 0;
    return {{memory, boxes(), most, params.iou_threshold},
            memory.take<float>(boxes()),
            memory.take<Ranked>(each || scores.empty() ? 0 : params.classes),
            memory.take<std::int32_t>(each ? boxes() : 0),
            memory.take<Detection>(2 * listed),
            memory.take<Detection>(listed),
            memory.take<Detection>(2 * listed)};
  }

  /// A box's scores, without the background's.
  const float* row_of(std::int64_t image, std::int64_t box) const {
    return scores.data({.n = image, .w = box, .c = scores.shape().c - params.classes});
  }

  /// Skips NaNs. Several maxima side by side become a vector, and the last of them overlaps the one before.
  float best_of(const float* row) const {
    const auto greater = [](float best, float score) { return score > best ? score : best; };
    constexpr std::int64_t width = 8;
    if (params.classes < width) return std::accumulate(row, row + params.classes, -unbounded, greater);
    std::array<float, width> best;
    best.fill(-unbounded);
    for (std::int64_t first = 0; first < params.classes; first += width) {
      const float* const part = row + std::min(first, params.classes - width);
      for (std::size_t i = 0; i < best.size(); ++i) best[i] = greater(best[i], part[i]);
    }
    return std::accumulate(best.begin(), best.end(), -unbounded, greater);
  }

  auto decoder(std::int64_t image) const {
    return [this, image](std::int64_t box) { return decode_box(params.scales, encodings, anchors, image, box); };
  }

  void put(std::int64_t image, std::int64_t row, const Detection& detection) const {
    std::memcpy(detections.data({.n = image, .w = row}), &detection, sizeof detection);
  }

  std::int64_t fast(std::int64_t image, Workspace& space) const {
    const std::int64_t rows = std::min(params.max_classes_per_detection, params.classes);
    std::int64_t found = 0;
    const auto choose = [&](std::int64_t index, const Box& box) {
      const float* const row = row_of(image, index);
      for (std::int64_t i = 0; i < params.classes; ++i)
        space.classes[i] = {rank_key(is_nan(row[i]) ? -unbounded : row[i]), i};
      std::partial_sort(space.classes, space.classes + rows, space.classes + params.classes);
      for (std::int64_t i = 0; i < rows; ++i) {
        const std::int32_t label = space.classes[i].index();
        put(image, found * params.max_classes_per_detection + i, {box, static_cast<float>(label), row[label]});
      }
      ++found;
    };
    space.suppressor.run(
        boxes(), std::identity{}, [best = space.best](std::int64_t box) { return best[box]; },
        rank_key(params.score_threshold), decoder(image), choose);
    return found;
  }

  /// Once the list is full, a later class must beat its last score. That soon leaves few boxes to look at.
  std::int64_t regular(std::int64_t image, Workspace& space) const {
    std::int32_t least = rank_key(params.score_threshold);
    std::int64_t found = 0;
    std::int32_t* live_end = space.live + boxes();
    std::iota(space.live, live_end, 0);
    for (std::int64_t label = 0; label < params.classes; ++label) {
      live_end =
          std::remove_if(space.live, live_end, [&](std::int32_t box) { return rank_key(space.best[box]) < least; });
      const auto score = [column = row_of(image, 0) + label, stride = scores.strides().w](std::int64_t box) {
        return column[box * stride];
      };
      Detection* end = space.newcomers;
      space.suppressor.run(
          live_end - space.live, [live = space.live](std::int64_t i) { return live[i]; }, score, least, decoder(image),
          [&](std::int64_t index, const Box& box) { *end++ = {box, static_cast<float>(label), score(index)}; });
      if (end == space.newcomers) continue;
      std::merge(space.leaders, space.leaders + found, space.newcomers, end, space.merged,
                 [](const Detection& a, const Detection& b) { return a.score > b.score; });
      std::swap(space.leaders, space.merged);
      found = std::min(found + (end - space.newcomers), params.max_detections);
      if (found == params.max_detections) least = rank_key(space.leaders[found - 1].score) + 1;
    }
    for (std::int64_t row = 0; row < found; ++row) put(image, row, space.leaders[row]);
    return found;
  }
};

///     static void run(Backend&, const DetectParams&, encodings, scores, anchors, detections, count);
///
/// All but `count` may be empty.
template <class T, class Layout, class Backend>
struct DetectImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_detect(Backend& backend, const DetectParams& params, const ViewOn<const T, Layout, Backend>& encodings,
                const ViewOn<const T, Layout, Backend>& scores, const ViewOn<const T, Layout, Backend>& anchors,
                const ViewOn<T, Layout, Backend>& detections, const ViewOn<S32, Layout, Backend>& count) {
  const FloatScope scope;
  require(validate_detect(params, describe(encodings), describe(scores), describe(anchors), describe(detections),
                          describe(count)));
  if (!count.empty())
    DetectImpl<T, Layout, Backend>::run(backend, params, encodings, scores, anchors, detections, count);
}

}  // namespace detail

/// Of `detections` and of `count`.
inline std::array<Shape<NHWC>, 2> output_shape(const DetectParams& params, const Shape<NHWC>& encodings,
                                               const Shape<NHWC>& scores, const Shape<NHWC>& anchors) {
  const detail::FloatScope scope;
  detail::Check check("detect");
  const Shape<NHWC> detections = detail::detections_shape(check, params, encodings, scores, anchors);
  check.enforce();
  return {detections, Shape<NHWC>{.n = detections.n}};
}

template <detail::DescribedFloats Encodings, detail::DescribedFloats Scores, detail::DescribedFloats Anchors,
          detail::DescribedFloats Detections, detail::DescribedAs<S32, NHWC> Count>
Validation validate(const DetectParams& params, const Encodings& encodings, const Scores& scores,
                    const Anchors& anchors, const Detections& detections, const Count& count) {
  const detail::FloatScope scope;
  return detail::validate_detect(params, detail::describe(encodings), detail::describe(scores),
                                 detail::describe(anchors), detail::describe(detections), detail::describe(count));
}

/// LiteRT's TFLite_Detection_PostProcess. `encodings` and `anchors` are those of `decode_boxes`, and `scores` is
/// {n, 1, boxes, columns}. The rows of `detections` {n, 1, rows, 6} are (ymin, xmin, ymax, xmax, class, score), or
/// zeros where there is none. `count` {n, 1, 1, 1} is the number of boxes that were chosen.
template <BackendType Backend, detail::FloatsOn<Backend> Encodings, detail::FloatsOn<Backend> Scores,
          detail::FloatsOn<Backend> Anchors, detail::OutputOf<F32, NHWC, Backend> Detections,
          detail::OutputOf<S32, NHWC, Backend> Count>
void detect(Backend& backend, const DetectParams& params, const Encodings& encodings, const Scores& scores,
            const Anchors& anchors, Detections&& detections, Count&& count) {
  detail::run_detect<F32, NHWC>(backend, params, encodings.const_view(), scores.const_view(), anchors.const_view(),
                                std::forward<Detections>(detections).view(), std::forward<Count>(count).view());
}

LATHE_DETAIL_EXPLAIN(detect, DetectParams);

template <>
struct detail::OperatorFor<DetectParams> : Computes {
  static constexpr std::string_view name = "detect";
  static constexpr bool on_host = true;
  template <class T>
  using Result = std::tuple<F32, S32>;
  static void call(auto&... arguments) { detect(arguments...); }
};

}  // namespace lathe

#define LATHE_INSTANCE_detect(T, L, B)                                                              \
  void lathe::detail::run_detect<T, L, B>(B&, const lathe::DetectParams&, LATHE_DETAIL_IN(T, L, B), \
                                          LATHE_DETAIL_IN(T, L, B), LATHE_DETAIL_IN(T, L, B),       \
                                          LATHE_DETAIL_OUT(T, L, B), LATHE_DETAIL_OUT(lathe::S32, L, B))
