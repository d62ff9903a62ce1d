// What the detection operators share on the host: boxes, and the greedy choice among those that overlap.
//
// Each of these operators is a job, which `Cpu` and `OpenCL` both run. A job is made of the parameters and the host's
// views, and has
//
//     std::int64_t tasks() const;
//     std::int64_t scratch_bytes() const;
//     void run(Range tasks, std::byte* scratch) const;
//     void finish() const;  // If there is something to do after all tasks.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "lathe/core/concepts.hpp"
#include "lathe/ops/ranking.hpp"

namespace lathe::detail {

template <class X>
concept DescribedFloats = DescribedAs<X, F32, NHWC>;
template <class X, class Backend>
concept FloatsOn = InputOf<X, F32, NHWC, Backend>;

/// `x` must be {n, 1, boxes, channels}.
LATHE_COMPACT inline void check_box_list(Check& check, const char* name, const Shape<NHWC>& x) {
  check.sizes(name, x);
  check.that(x.h == 1, name, " must have the height 1, got ", x.h);
  check.within("the number of boxes", x.w, 0);
}

LATHE_COMPACT inline void check_thresholds(Check& check, float iou, float score) {
  check.that(!is_nan(iou) && iou >= 0 && iou <= 1, "iou_threshold must be from 0 to 1, got ", iou);
  check.that(!is_nan(score), "score_threshold must not be NaN");
}

/// Hands out arrays from scratch memory, each aligned for any of the types here. Without memory it only counts.
class Carver {
 public:
  explicit Carver(std::byte* memory = nullptr) : memory_(memory) {}

  template <class Element>
  Element* take(std::int64_t count) {
    std::byte* const first = memory_ == nullptr ? nullptr : memory_ + bytes_;
    bytes_ += round_up(count * std::int64_t{sizeof(Element)}, 8);
    return reinterpret_cast<Element*>(first);
  }

  std::int64_t bytes() const { return bytes_; }

 private:
  std::byte* memory_;
  std::int64_t bytes_ = 0;
};

struct Box {
  float ymin, xmin, ymax, xmax;

  /// Every step is rounded to F32 by itself, so that no compiler changes a decision.
  float area() const { return opaque(opaque(ymax - ymin) * opaque(xmax - xmin)); }

  /// By the bits, for -ffast-math.
  bool has_area() const { return is_finite(area()) && ymin < ymax && xmin < xmax; }

  /// Whether the intersection over the union is above the threshold. Both have an area.
  [[gnu::noinline]] bool overlaps(const Box& other, float threshold) const {
    const Box common{std::max(ymin, other.ymin), std::max(xmin, other.xmin), std::min(ymax, other.ymax),
                     std::min(xmax, other.xmax)};
    if (!common.has_area()) return false;
    const float iou = float_quotient(common.area(), opaque(area() + other.area()) - common.area());
    return !is_nan(iou) && iou > threshold;
  }
};

/// Greedy non-maximum suppression of one list of candidates at a time.
class Suppressor {
 public:
  /// For lists of up to `boxes` candidates, of which up to `most` are chosen.
  Suppressor(Carver& memory, std::int64_t boxes, std::int64_t most, float iou_threshold)
      : candidates_(memory.take<Ranked>(boxes)),
        blocks_(memory.take<Block>(ceil_div(std::min(most, boxes), Block::size))),
        most_(most),
        threshold_(iou_threshold) {}

  /// The candidates are the boxes `index(i)`, for i in [0, count), whose `score(index)` has at least the key `least`.
  /// Calls `choose(index, box)` for each that is chosen, the best first. `box_at(index)` is asked only for those that
  /// come up, and not many more are sorted.
  void run(std::int64_t count, const auto& index, const auto& score, std::int32_t least, const auto& box_at,
           const auto& choose) {
    Ranked* const list = candidates_;
    std::int64_t size = 0;
    const auto collect = [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        const float value = score(index(i));
        list[size] = {rank_key(value), index(i)};
        size += static_cast<int>(rank_key(value) >= least) & static_cast<int>(!is_nan(value));
      }
    };
    // Most scores are usually too low, which a loop of constant length finds with vectors.
    constexpr int stretch = 16;
    for (std::int64_t first = 0; first + stretch <= count; first += stretch) {
      int hits = 0;
      for (int i = 0; i < stretch; ++i) hits += rank_key(score(index(first + i))) >= least ? 1 : 0;
      if (hits > 0) collect(first, first + stretch);
    }
    collect(count - count % stretch, count);

    kept_ = 0;
    for (std::int64_t i = 0, sorted = 0, chosen = 0; i < size && chosen < most_; ++i) {
      if (i == sorted) {
        sorted = std::min(size, 3 * sorted + 3 * most_ / 2 + 8);
        sort_first(list + i, sorted - i, size - i);
      }
      const Box box = box_at(list[i].index());
      if (!admit(box)) continue;
      choose(list[i].index(), box);
      ++chosen;
    }
  }

 private:
  /// Boxes side by side, for the compiler's vectors.
  struct Block {
    static constexpr std::size_t size = 16;
    std::array<float, size> ymin, xmin, ymax, xmax;
    std::array<float, size> quota;  ///< See `admit`.

    Box operator[](std::size_t i) const { return {ymin[i], xmin[i], ymax[i], xmax[i]}; }

    /// The area that `box` shares with one of them, and negative if they miss. gcc would not vectorise a choice.
    float shared(std::size_t i, const Box& box) const {
      const auto lesser = [](float a, float b) { return a < b ? a : b; };
      const auto greater = [](float a, float b) { return a > b ? a : b; };
      const float height = lesser(ymax[i], box.ymax) - greater(ymin[i], box.ymin);
      const float width = lesser(xmax[i], box.xmax) - greater(xmin[i], box.xmin);
      return std::copysign(height * width, lesser(height, width));
    }
  };

  /// Keeps a box unless it overlaps one that was kept.
  [[gnu::noinline]] bool admit(const Box box) {
    if (!box.has_area()) return true;
    // Two boxes overlap if they share t / (1 + t) of the sum of their areas. With a margin for any rounding, that
    // clears most pairs without a division or a branch.
    const float quota = 0.99F * threshold_ / (1 + threshold_) * box.area() - std::numeric_limits<float>::min();
    for (std::size_t first = 0; first < kept_; first += Block::size) {
      const Block& block = blocks_[first / Block::size];
      const auto suspect = [&](std::size_t i) { return block.shared(i, box) >= block.quota[i] + quota; };
      int suspects = 0;
      for (std::size_t i = 0; i < Block::size; ++i) suspects += suspect(i) ? 1 : 0;
      for (std::size_t i = 0; suspects > 0 && i < Block::size; ++i) {
        if (suspect(i) && box.overlaps(block[i], threshold_)) return false;
      }
    }
    Block& block = blocks_[kept_ / Block::size];
    const std::size_t i = kept_++ % Block::size;
    if (i == 0) block = {};
    block.ymin[i] = box.ymin;
    block.xmin[i] = box.xmin;
    block.ymax[i] = box.ymax;
    block.xmax[i] = box.xmax;
    block.quota[i] = quota;
    return true;
  }

  Ranked* candidates_;
  Block* blocks_;
  std::int64_t most_;
  float threshold_;
  std::size_t kept_ = 0;
};

}  // namespace lathe::detail
