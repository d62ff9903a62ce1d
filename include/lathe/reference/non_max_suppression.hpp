#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "lathe/ops/non_max_suppression.hpp"
#include "lathe/reference/boxes.hpp"
#include "lathe/reference/tabulate.hpp"

namespace lathe {
namespace detail {
namespace oracle {

inline Corners corners_of(BoxFormat format, const float* box) {
  const Corners b{widen(box[0]), widen(box[1]), widen(box[2]), widen(box[3])};
  if (format == BoxFormat::corners)
    return {std::min(b[0], b[2]), std::min(b[1], b[3]), std::max(b[0], b[2]), std::max(b[1], b[3])};
  const double half_w = single(b[2] / 2);
  const double half_h = single(b[3] / 2);
  return {single(b[1] - half_h), single(b[0] - half_w), single(b[1] + half_h), single(b[0] + half_w)};
}

/// Returns the count.
inline std::int32_t select_boxes(const NonMaxSuppressionParams& params, const View<const F32, NHWC>& boxes,
                                 const View<const F32, NHWC>& scores, const View<S32, NHWC>& selected) {
  if (selected.empty()) return 0;
  std::vector<std::int64_t> rows;
  for_each_position(Shape<NHWC>{scores.shape().n, 1, scores.shape().w, 1}, [&](const Position& list) {
    std::vector<Candidate> candidates;
    for (std::int64_t box = 0; box < boxes.shape().w; ++box) {
      const float score = scores[{list.n, 0, list.w, box}];
      if (params.score_threshold ? score > *params.score_threshold : !std::isnan(score))
        candidates.push_back({corners_of(params.format, boxes.data({list.n, 0, box, 0})), widen(score), box, list.w});
    }
    for (const Candidate& taken : suppress(candidates, params.max_per_class, params.iou_threshold))
      rows.insert(rows.end(), {list.n, taken.label, taken.box});
  });
  fill(selected, [&](const Position& p) {
    return Expected{3 * p.w < std::ssize(rows) ? widen(rows[static_cast<std::size_t>(3 * p.w + p.c)]) : -1};
  });
  return static_cast<std::int32_t>(rows.size() / 3);
}

}  // namespace oracle

template <>
struct NonMaxSuppressionImpl<F32, NHWC, Reference> {
  static void run(Reference& /*backend*/, const NonMaxSuppressionParams& params, const View<const F32, NHWC>& boxes,
                  const View<const F32, NHWC>& scores, const View<S32, NHWC>& selected, const View<S32, NHWC>& count) {
    *count.data() = oracle::select_boxes(params, boxes, scores, selected);
  }
};

}  // namespace detail

namespace reference {

/// Of `selected`.
template <detail::FloatsOn<Reference> Boxes, detail::FloatsOn<Reference> Scores,
          detail::DescribedAs<S32, NHWC> Selected, detail::DescribedAs<S32, NHWC> Count>
Definition definition(const NonMaxSuppressionParams& params, const Boxes& boxes, const Scores& scores,
                      const Selected& selected, const Count& count) {
  detail::require(validate(params, boxes, scores, selected, count));
  return detail::oracle::tabulate(selected, [&](const View<S32, NHWC>& rows) {
    detail::oracle::select_boxes(params, boxes.const_view(), scores.const_view(), rows);
  });
}

}  // namespace reference
}  // namespace lathe
