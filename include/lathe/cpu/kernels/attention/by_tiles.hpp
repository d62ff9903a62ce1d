// Attention for many queries, on GEMM's tiles.
//
// The queries lie in the lanes, so the scores have a row for each key. Keys are then the left operand where they lie,
// and the softmax needs no step across lanes. All the heads that share their keys are *columns* of one product.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "lathe/cpu/kernels/attention/call.hpp"
#include "lathe/cpu/kernels/base/transpose.hpp"
#include "lathe/cpu/kernels/gemm/vector_tile.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T, class C>
class AttentionByTiles {
 public:
  explicit AttentionByTiles(const AttentionCall<T, C>& call)
      : call_(call),
        depth_(call.q.shape().c),
        channels_(call.y.shape().c),
        columns_(call.spec.queries * call.spec.group) {}

  void run(Launch& launch) {
    const std::int64_t heads = call_.k.shape().w;
    const std::int64_t products = call_.q.shape().n * heads;
    const std::int64_t wanted = ceil_div(launch.workers().tasks_wanted(), products);
    const Partition parts(columns_, std::max(ceil_div(columns_, most_columns), wanted), width);
    ScratchPlan plan;
    strips_ = plan.add<float>(parts.largest() * (depth_ + channels_ + 2));
    staged_ = plan.add<float>(std::max<std::int64_t>(block, width) * std::max({depth_, channels_, block}));
    keys_ = plan.add<float>(std::is_same_v<C, F32> ? 0 : block * depth_);
    values_ = plan.add<float>(block * channels_);
    scores_ = plan.add<float>(block * width);
    launch.reserve(plan);
    launch.run(products * parts.parts(), [&](std::int64_t task, Scratch scratch) {
      const std::int64_t product = task % products;
      const Position head{product / heads, 0, product % heads * call_.spec.group};
      run_task(head, parts[parts.parts() - 1 - task / products], scratch);  // Late queries see most, so they go first.
    });
  }

 private:
  using Pack = simd::Pack;
  using Dot = simd::FloatDot;

  static constexpr int width = Pack::lanes;
  static constexpr std::int64_t block = 96;          // Of keys.
  static constexpr std::int64_t most_columns = 512;  // That share the staging of a block.

  /// Up to `width` columns. Each array has them in its rows.
  struct Strip {
    Position head;
    Range columns;
    float *queries, *sums, *tops, *totals;
  };

  Position query_of(const Position& head, std::int64_t column) const {
    return {head.n, column / call_.spec.group, head.w + column % call_.spec.group};
  }

  Range seen_by(std::int64_t column) const { return call_.spec.seen_by(column / call_.spec.group); }
  Range seen_by_any(Range columns) const { return {seen_by(columns.begin).begin, seen_by(columns.end - 1).end}; }

  void run_task(const Position& head, Range columns, Scratch scratch) const {
    const auto for_each_strip = [&](const auto& body) {
      float* first = scratch[strips_];
      for (std::int64_t begin = columns.begin; begin < columns.end; begin += width) {
        float* const tops = first + (depth_ + channels_) * width;
        body(Strip{
            head, {begin, std::min(begin + width, columns.end)}, first, first + depth_ * width, tops, tops + width});
        first = tops + 2 * width;
      }
    };
    for_each_strip([&](const Strip& strip) { start(strip, scratch[staged_]); });
    std::fill_n(scratch[scores_], block * width, 0.0F);

    const Range needed = seen_by_any(columns);
    for (std::int64_t first = needed.begin / block * block; first < needed.end; first += block) {
      const std::int64_t count = std::min(block, needed.end - first);
      const auto keys = as_floats(call_.rows(call_.k, head).from(first, 0), count, depth_, scratch[keys_]);
      const auto values = as_floats(call_.rows(call_.v, head).from(first, 0), count, channels_, scratch[staged_]);
      const Strided<float> turned{scratch[values_], block};
      transpose_matrix(turned, values, count, channels_);
      for_each_strip([&](const Strip& strip) {
        const Range seen = seen_by_any(strip.columns);
        const Range some{std::max(seen.begin, first), std::min(seen.end, first + count)};
        if (some.begin < some.end)
          take(strip, some, keys.from(some.begin - first, 0), turned.from(0, some.begin - first), scratch);
      });
    }
    for_each_strip([&](const Strip& strip) { finish(strip, scratch[staged_]); });
  }

  static Strided<const float> as_floats(Strided<const typename C::storage> x, [[maybe_unused]] std::int64_t rows,
                                        [[maybe_unused]] std::int64_t count, [[maybe_unused]] float* room) {
    if constexpr (std::is_same_v<C, F32>) {
      return x;
    } else {
      for (std::int64_t row = 0; row < rows; ++row) scale_row(room + row * count, x[row], count, 1);
      return {room, count};
    }
  }

  void start(const Strip& strip, float* staged) const {
    std::fill(strip.queries, strip.totals + width, 0.0F);
    std::fill_n(strip.tops, width, no_score);
    for (std::int64_t i = 0; i < strip.columns.size(); ++i)
      scale_row(staged + i * depth_, call_.q.data(query_of(strip.head, strip.columns.begin + i)), depth_,
                call_.spec.scale);
    transpose_matrix<float>({strip.queries, width}, {staged, depth_}, strip.columns.size(), depth_);
  }

  /// `keys` has a row for each of `some`, and `values` a column.
  void take(const Strip& strip, Range some, Strided<const float> keys, Strided<const float> values,
            Scratch scratch) const {
    const Strided<float> scores{scratch[scores_], width};
    if (call_.mask != nullptr) {
      const Strided<float> staged{scratch[staged_], block};
      for (std::int64_t i = 0; i < strip.columns.size(); ++i)
        scale_row(staged[i], call_.mask_of(query_of(strip.head, strip.columns.begin + i)) + some.begin, some.size(), 1);
      transpose_matrix<float>(scores, staged, strip.columns.size(), some.size());
    }
    multiply(strip, keys, some.size(), depth_, strip.queries, scores.data, call_.mask != nullptr);
    if (seen_by(strip.columns.end - 1).begin > some.begin || seen_by(strip.columns.begin).end < some.end)
      hide_unseen(strip.columns, some, scores);
    weigh(strip, some.size(), scores);
    multiply(strip, values, channels_, some.size(), scores.data, strip.sums, true);
  }

  static void multiply(const Strip& strip, Strided<const float> left, std::int64_t rows, std::int64_t terms,
                       const float* right, float* result, bool adds) {
    Product<Dot> p{.rows = rows, .columns = strip.columns.size(), .words = terms, .left = left};
    p.bind<Side::right>({right, width}, nullptr, 0);
    if (adds) p.partial = {result, width};
    multiply_on_vectors<Side::right>(p, Destination<float>{{result, width}});
  }

  LATHE_KERNEL void hide_unseen(Range columns, Range keys, Strided<float> scores) const {
    Buffer<float, width> begins{};
    Buffer<float, width> ends{};
    for (int i = 0; i < columns.size(); ++i) {
      const Range seen = seen_by(columns.begin + i);
      begins[i] = static_cast<float>(seen.begin - keys.begin);
      ends[i] = static_cast<float>(seen.end - keys.begin);
    }
    const Pack begin = simd::load_pack(begins.data());
    const Pack end = simd::load_pack(ends.data());
    for (std::int64_t row = 0; row < keys.size(); ++row) {
      const Pack key(static_cast<float>(row));
      const Pack before_end = simd::if_negative(key - end, simd::load_pack(scores[row]), hidden_score);
      simd::store_pack(scores[row], simd::if_negative(key - begin, hidden_score, before_end));
    }
  }

  /// Turns the scores into weights, and brings what the strip has so far to their scale.
  LATHE_KERNEL void weigh(const Strip& strip, std::int64_t keys, Strided<float> scores) const {
    const Pack before = simd::load_pack(strip.tops);
    Pack top = before;
    const auto greater = [](simd::Floats a, simd::Floats b) LATHE_INLINE_BODY { return simd::clamp_below(a, b); };
    for (std::int64_t row = 0; row < keys; ++row) top = simd::each(greater, top, simd::load_pack(scores[row]));
    Pack total(0.0F);
    for (std::int64_t row = 0; row < keys; ++row) {
      const Pack weight = weight_of(simd::load_pack(scores[row]), top);
      simd::store_pack(scores[row], weight);
      total = total + weight;
    }
    const Pack fading = weight_of(before, top);
    simd::store_pack(strip.tops, top);
    simd::store_pack(strip.totals, simd::multiply_add(simd::load_pack(strip.totals), fading, total));
    scale_sums(strip, fading);
  }

  LATHE_INLINE void scale_sums(const Strip& strip, const Pack& factors) const {
    for (float* row = strip.sums; row != strip.tops; row += width)
      simd::store_pack(row, simd::load_pack(row) * factors);
  }

  void finish(const Strip& strip, float* staged) const {
    scale_sums(strip, simd::each(share_of, simd::load_pack(strip.totals)));
    transpose_matrix<float>({staged, channels_}, {strip.sums, width}, channels_, strip.columns.size());
    for (std::int64_t i = 0; i < strip.columns.size(); ++i)
      scale_row(call_.y.data(query_of(strip.head, strip.columns.begin + i)), staged + i * channels_, channels_, 1);
  }

  const AttentionCall<T, C>& call_;
  std::int64_t depth_, channels_, columns_;
  Slot<float> strips_, staged_, keys_, values_, scores_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
