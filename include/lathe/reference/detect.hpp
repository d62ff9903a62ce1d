#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "lathe/ops/detect.hpp"
#include "lathe/reference/decode_boxes.hpp"

namespace lathe {
namespace detail {
namespace oracle {

/// One image's result.
struct Detections {
  std::int64_t count = 0;
  std::map<std::int64_t, std::array<double, 6>> rows;

  Expected at(const Position& p) const {
    return {rows.contains(p.w) ? rows.at(p.w)[static_cast<std::size_t>(p.c)] : 0};
  }
};

struct Detecting {
  DetectParams params;
  View<const F32, NHWC> encodings, scores, anchors;

  std::vector<Detections> images() const {
    std::vector<Detections> all;
    all.reserve(static_cast<std::size_t>(scores.shape().n));
    for (std::int64_t image = 0; image < scores.shape().n; ++image)
      all.push_back(scores.empty() ? Detections{} : in(image));
    return all;
  }

 private:
  Detections in(std::int64_t image) const {
    Detections found;
    const auto put = [&](std::int64_t row, const Candidate& taken, std::int64_t label) {
      const Corners& box = taken.corners;
      found.rows[row] = {box[0], box[1], box[2], box[3], widen(label), score(image, taken.box, label)};
    };
    if (params.suppression == Suppression::regular) {
      for (const Candidate& taken : regular(image)) put(found.count++, taken, taken.label);
      return found;
    }
    for (const Candidate& taken : fast(image)) {
      std::int64_t row = found.count++ * params.max_classes_per_detection;
      for (const Candidate& best : best_classes(image, taken.box)) put(row++, taken, best.label);
    }
    return found;
  }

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
    const std::vector<oracle::Detections> images = oracle::Detecting{params, encodings, scores, anchors}.images();
    oracle::fill(detections, [&](const Position& p) { return images[static_cast<std::size_t>(p.n)].at(p); });
    for (std::int64_t n = 0; const oracle::Detections& image : images)
      count[{.n = n++}] = static_cast<std::int32_t>(image.count);
  }
};

}  // namespace detail

namespace reference {

/// Of `detections`.
template <detail::FloatsOn<Reference> Encodings, detail::FloatsOn<Reference> Scores,
          detail::FloatsOn<Reference> Anchors, detail::DescribedFloats Detections, detail::DescribedAs<S32, NHWC> Count>
Definition definition(const DetectParams& params, const Encodings& encodings, const Scores& scores,
                      const Anchors& anchors, const Detections& detections, const Count& count) {
  const detail::FloatScope scope;
  detail::require(validate(params, encodings, scores, anchors, detections, count));
  const detail::oracle::Detecting detect{params, encodings.const_view(), scores.const_view(), anchors.const_view()};
  return detail::oracle::define(detections, [images = detect.images()](const Position& p) {
    return images[static_cast<std::size_t>(p.n)].at(p);
  });
}

}  // namespace reference
}  // namespace lathe
