// Whether strided views share memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "lathe/core/descriptor.hpp"
#include "lathe/core/message.hpp"

namespace lathe::detail {

/// The numbers sum(stride * k) that a few bounded integers k can reach.
///
/// Two views overlap if the distance between their first bytes is such a number, with k >= 0 for the axes of one view
/// and k <= 0 for those of the other. Slices of one buffer have the same strides, so their terms merge and the search
/// meets at most two candidates an axis. Unrelated strides can make it a knapsack problem, so the search has a limit,
/// past which any number counts as reached.
class Lattice {
 public:
  LATHE_COMPACT void add(std::int64_t stride, Bounds<std::int64_t> k) {
    if (stride == 0 || k.lower == k.upper) return;
    Term* const end = terms_.data() + size_;
    Term* place = terms_.data();
    while (place != end && place->stride > stride) ++place;
    if (place == end || place->stride != stride) {
      std::move_backward(place, end, end + 1);
      *place = {stride, {}};
      ++size_;
    }
    place->k = {place->k.lower + k.lower, place->k.upper + k.upper};
  }

  bool reaches(std::int64_t target) { return reaches(std::span(terms_).first(size_), target); }

 private:
  struct Term {
    std::int64_t stride = 0;
    Bounds<std::int64_t> k;
  };

  // NOLINTNEXTLINE(misc-no-recursion): 9 deep at most
  LATHE_COMPACT bool reaches(std::span<const Term> terms, std::int64_t target) {
    if (--steps_left_ < 0) return true;
    if (terms.empty()) return target == 0;
    Bounds<std::int64_t> rest;
    for (const Term& term : terms.subspan(1)) {
      rest = {rest.lower + term.stride * term.k.lower, rest.upper + term.stride * term.k.upper};
    }
    const auto [stride, bounds] = terms.front();
    const std::int64_t last = std::min(bounds.upper, floor_div(target - rest.lower, stride));
    for (std::int64_t k = std::max(bounds.lower, ceil_div(target - rest.upper, stride)); k <= last; ++k) {
      if (reaches(terms.subspan(1), target - k * stride)) return true;
    }
    return false;
  }

  std::array<Term, 9> terms_{};  // Largest stride first: four axes of each view, and the bytes of an element.
  std::size_t size_ = 0;
  int steps_left_ = 1 << 22;
};

/// For a `b` that starts `distance` bytes after `a`.
LATHE_COMPACT inline bool share_a_byte(const Operand& a, const Operand& b, std::int64_t distance) {
  Lattice lattice;
  lattice.add(1, {1 - b.type.bytes, a.type.bytes - 1});
  for (const Axis axis : a.order) {
    if (a.shape[axis] > 1) lattice.add(a.strides[axis] * a.type.bytes, {0, a.shape[axis] - 1});
    if (b.shape[axis] > 1) lattice.add(b.strides[axis] * b.type.bytes, {1 - b.shape[axis], 0});
  }
  return lattice.reaches(distance);
}

/// Whether any byte belongs to both. Exact within the limit of `Lattice`, so interleaved slices of one buffer do not
/// overlap.
[[gnu::noinline]] inline bool overlap(const Operand& a, const Operand& b) {
  if (!a.address || !b.address || a.address->allocation != b.address->allocation || a.empty() || b.empty()) {
    return false;
  }
  const auto distance = static_cast<std::int64_t>(b.address->byte - a.address->byte);
  return distance < a.span() * a.type.bytes && distance > -b.span() * b.type.bytes && share_a_byte(a, b, distance);
}

/// Whether each element of one is the same element of the other, which is what working in place means.
LATHE_COMPACT inline bool coincide(const Operand& a, const Operand& b) {
  bool same = a.address && b.address && a.address->allocation == b.address->allocation &&
              a.address->byte == b.address->byte && a.type.bytes == b.type.bytes;
  for (const Axis axis : a.order)
    same = same && a.shape[axis] == b.shape[axis] && (a.shape[axis] <= 1 || a.strides[axis] == b.strides[axis]);
  return same;
}

/// Whether each axis steps over all that the axes with smaller strides cover, so that no element occurs twice.
LATHE_COMPACT inline bool is_nested(const Operand& x) {
  if (x.empty()) return true;
  for (const Axis outer : x.order) {
    std::int64_t covered = 1;
    for (const Axis inner : x.order) {
      if (inner != outer && x.strides[inner] <= x.strides[outer]) covered += (x.shape[inner] - 1) * x.strides[inner];
    }
    if (x.shape[outer] > 1 && x.strides[outer] < covered) return false;
  }
  return true;
}

}  // namespace lathe::detail
