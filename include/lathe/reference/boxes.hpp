// What the definitions of the detection operators share.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <tuple>
#include <vector>

#include "lathe/reference/definition.hpp"

namespace lathe::detail::oracle {

/// (ymin, xmin, ymax, xmax)
using Corners = std::array<double, 4>;

/// Rounds to F32. A sum, product or quotient of two floats that is made in double precision then has F32's own result.
inline double single(double value) { return widen(opaque(static_cast<float>(value))); }

/// 0 for a box that is empty, inside out or NaN.
inline double area_of(const Corners& box) {
  return box[2] > box[0] && box[3] > box[1] ? single(single(box[2] - box[0]) * single(box[3] - box[1])) : 0;
}

inline double intersection_over_union(const Corners& a, const Corners& b) {
  if (area_of(a) == 0 || area_of(b) == 0) return 0;
  const double shared =
      area_of({std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
  return single(shared / single(single(area_of(a) + area_of(b)) - shared));
}

struct Candidate {
  Corners corners;
  double score;
  std::int64_t box, label;
};

/// Of equal scores the lower class comes first, and then the lower box.
inline void sort_by_score(std::vector<Candidate>& candidates) {
  std::ranges::sort(candidates, {}, [](const Candidate& c) { return std::tuple(-c.score, c.label, c.box); });
}

/// Goes from the best score down, and takes each candidate that overlaps none that was taken. No score is NaN.
inline std::vector<Candidate> suppress(std::vector<Candidate> candidates, std::int64_t most, float iou_threshold) {
  sort_by_score(candidates);
  std::vector<Candidate> taken;
  for (const Candidate& next : candidates) {
    const auto overlaps = [&](const Candidate& other) {
      return intersection_over_union(next.corners, other.corners) > widen(iou_threshold);
    };
    if (std::ssize(taken) < most && std::ranges::none_of(taken, overlaps)) taken.push_back(next);
  }
  return taken;
}

}  // namespace lathe::detail::oracle
