// Attention for a few queries, as when a text is generated. Each streams the keys and the values where they lie.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>

#include "lathe/cpu/kernels/attention/call.hpp"
#include "lathe/simd/fold.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T, class C>
class AttentionByRows {
 public:
  AttentionByRows(const AttentionCall<T, C>& call, const Position& query)
      : call_(call), query_(query), depth_(call.q.shape().c), channels_(call.y.shape().c) {}

  LATHE_KERNEL void run() {
    std::fill_n(scaled_.data(), round_up(depth_, lanes), 0.0F);
    scale_row(scaled_.data(), call_.q.data(query_), depth_, call_.spec.scale);
    std::fill_n(sums_.data(), round_up(channels_, block), 0.0F);
    const Range seen = call_.spec.seen_by(query_.h);
    float top = no_score;
    Pack totals(0.0F);
    for (std::int64_t first = seen.begin; first < seen.end; first += block) {
      const int count = static_cast<int>(std::min<std::int64_t>(seen.end - first, block));
      Buffer<float, block> weights;
      score(first, count, weights.data());
      const float before = top;
      for (int i = 0; i < count; ++i) top = std::max(top, weights[i]);
      const Pack weight = weight_of(simd::load_pack(weights.data()), top);
      const Pack fading = weight_of(before, top)[0];
      totals = simd::multiply_add(totals, fading, weight);
      simd::store_pack(weights.data(), weight);
      add_values(call_.rows(call_.v, query_).from(first, 0), count, weights.data(), fading);
    }
    const auto parts = simd::to_array((totals[0] + totals[1]) + (totals[2] + totals[3]));
    const Floats total(std::accumulate(parts.values, parts.values + lanes, 0.0F));
    scale_row(call_.y.data(query_), sums_.data(), channels_, simd::to_array(share_of(total))[0]);
  }

 private:
  using Floats = simd::Floats;
  using Pack = simd::Pack;
  using Rows = Strided<const typename C::storage>;

  static constexpr int lanes = simd::lanes<float>;
  static constexpr int block = Pack::lanes;  // Of keys, and of a value's channels.

  /// It fills a block, with hidden scores after `count`.
  LATHE_INLINE void score(std::int64_t first, int count, float* scores) {
    const Rows keys = call_.rows(call_.k, query_).from(first, 0);
    simd::store_pack(scores, hidden_score);
    for (int i = 0; i < count; i += lanes) {
      const int some = std::min(count - i, lanes);
      simd::Array<Floats, lanes> products;
      simd::unroll<lanes>([&](int key) { products[key] = Floats(0); });
      simd::for_each_vector<float>(depth_, [&](std::int64_t c, auto channels) LATHE_INLINE_BODY {
        const Floats query = simd::load<float>(scaled_.data() + c);
        const auto* from = keys[i] + c;
        simd::unroll<lanes>([&](int key) {
          products[key] = simd::fma(query, simd::load<float>(from, channels), products[key]);
          from += key + 1 < some ? keys.stride : 0;
        });
      });
      Floats sums = simd::fold_each([&](int key) { return products[key]; }, std::plus<>());
      if (call_.mask != nullptr) sums += simd::load_up_to<float>(call_.mask_of(query_) + first + i, some);
      simd::store(scores + i, sums, some);
    }
  }

  LATHE_INLINE void add_values(Rows values, int count, const float* weights, const Pack& fading) {
    for (std::int64_t c = 0; c < channels_; c += block) {
      Pack sum(0.0F);
      const auto add = [&](const auto& load) LATHE_INLINE_BODY {
        for (int key = 0; key < count; ++key) sum = simd::multiply_add(load(values[key] + c), weights[key], sum);
      };
      if (const std::int64_t rest = channels_ - c; rest >= block) {
        add([](const auto* from) LATHE_INLINE_BODY { return simd::load_pack(from); });
      } else {
        add([rest](const auto* from) LATHE_INLINE_BODY {
          return Pack::of([&](int k) {
            return rest > k * lanes ? simd::load_up_to<float>(from + k * lanes, rest - k * lanes) : Floats(0);
          });
        });
      }
      simd::store_pack(sums_.data() + c, simd::multiply_add(simd::load_pack(sums_.data() + c), fading, sum));
    }
  }

  const AttentionCall<T, C>& call_;
  Position query_;
  std::int64_t depth_, channels_;
  Buffer<float, max_head_channels> scaled_, sums_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
