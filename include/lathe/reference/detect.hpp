#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "lathe/ops/detect.hpp"
#include "lathe/reference/decode_boxes.hpp"

namespace lathe {
namespace detail {
namespace oracle {

struct Detecting {
  DetectParams params;
  View<const F32, NHWC> encodings, scores, anchors;

  /// Writes one image's rows, and returns its count.
  std::int32_t operator()(std::int64_t image, const View<F32, NHWC>& detections) const {
    const View<F32, NHWC> rows = detections.slice(Axis::n, image, 1);
    fill(rows, [](const Position& /*p*/) { return Expected{0}; });
    if (scores.empty()) return 0;
    const auto put = [&](std::int64_t row, const Candidate& taken, std::int64_t label) {
      const Corners& box = taken.corners;
      float* to = rows.data({.w = row});
      for (const double number : {box[0], box[1], box[2], box[3], widen(label), score(image, taken.box, label)})
        *to++ = static_cast<float>(number);
    };
    std::int32_t count = 0;
    if (params.suppression == Suppression::regular) {
      for (const Candidate& taken : regular(image)) put(count++, taken, taken.label);
      return count;
    }
    for (const Candidate& taken : fast(image)) {
      std::int64_t row = count++ * params.max_classes_per_detection;
      for (const Candidate& best : best_classes(image, taken.box)) put(row++, taken, best.label);
    }
    return count;
  }

 private:
  double score(std::int64_t image, std::int64_t box, std::int64_t label) const {
    return widen(scores[{image, 0, box, label + scores.shape().c - params.classes}]);
  }

  /// Among a box's classes, a NaN counts as -infinity.
  std::vector<Candidate> best_classes(std::int64_t image, std::int64_t box) const {
    std::vector<Candidate> classes;
    for (std::int64_t label = 0; label < params.classes; ++label) {
      const double value = score(image, box, label);
      classes.push_back({{}, std::isnan(value) ? -infinity : value, box, label});
    }
    sort_by_score(classes);
    classes.resize(static_cast<std::size_t>(std::min(params.classes, params.max_classes_per_detection)));
    return classes;
  }

  std::vector<Candidate> choose(std::int64_t image, std::int64_t label, std::int64_t most, const auto& score_of) const {
    std::vector<Candidate> candidates;
    for (std::int64_t box = 0; box < scores.shape().w; ++box) {
      if (const double value = score_of(box); value >= widen(params.score_threshold))
        candidates.push_back({BoxDecoding{params.scales, encodings, anchors}.corners(image, box), value, box, label});
    }
    return suppress(candidates, most, params.iou_threshold);
  }

  std::vector<Candidate> fast(std::int64_t image) const {
    return choose(image, 0, params.max_detections, [&](std::int64_t box) { return best_classes(image, box)[0].score; });
  }

  std::vector<Candidate> regular(std::int64_t image) const {
    std::vector<Candidate> all;
    for (std::int64_t label = 0; label < params.classes; ++label) {
      const auto score_of = [&](std::int64_t box) { return score(image, box, label); };
      for (const Candidate& taken : choose(image, label, params.detections_per_class, score_of)) all.push_back(taken);
    }
    sort_by_score(all);
    all.resize(std::min(all.size(), static_cast<std::size_t>(params.max_detections)));
    return all;
  }
};

}  // namespace oracle

template <>
struct DetectImpl<F32, NHWC, Reference> {
  static void run(Reference& /*backend*/, const DetectParams& params, const View<const F32, NHWC>& encodings,
                  const View<const F32, NHWC>& scores, const View<const F32, NHWC>& anchors,
                  const View<F32, NHWC>& detections, const View<S32, NHWC>& count) {
    const oracle::Detecting detect{params, encodings, scores, anchors};
    for (std::int64_t image = 0; image < count.shape().n; ++image) count[{.n = image}] = detect(image, detections);
  }
};

}  // namespace detail

namespace reference {

/// Of `detections`.
template <detail::FloatsOn<Reference> Encodings, detail::FloatsOn<Reference> Scores,
          detail::FloatsOn<Reference> Anchors, detail::DescribedFloats Detections, detail::DescribedAs<S32, NHWC> Count>
Definition definition(const DetectParams& params, const Encodings& encodings, const Scores& scores,
                      const Anchors& anchors, const Detections& detections, const Count& count) {
  detail::require(validate(params, encodings, scores, anchors, detections, count));
  const detail::oracle::Detecting detect{params, encodings.const_view(), scores.const_view(), anchors.const_view()};
  return detail::oracle::tabulate(detections, [&](const View<F32, NHWC>& rows) {
    for (std::int64_t image = 0; !rows.empty() && image < rows.shape().n; ++image) detect(image, rows);
  });
}

}  // namespace reference
}  // namespace lathe
