// What the two attention kernels share. Both walk the keys in blocks, and keep for each query its greatest score so
// far, the sum of the exponentials below that, and the values weighed by those.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numbers>

#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/ops/attention.hpp"
#include "lathe/simd/exp.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T, class C>
struct AttentionCall {
  using Element = typename T::storage;
  using Cached = typename C::storage;

  AttentionSpec spec;
  View<const T, NHWC> q;
  View<const C, NHWC> k, v;
  const View<const T, NHWC>* mask;
  View<T, NHWC> y;

  /// A row for each key, of the head that this query reads.
  Strided<const Cached> rows(const View<const C, NHWC>& cache, const Position& query) const {
    return {cache.empty() ? nullptr : cache.data({query.n, 0, query.w / spec.group}), cache.strides().h};
  }

  const Element* mask_of(const Position& query) const {
    const Shape<NHWC>& shape = mask->shape();
    return mask->data({shape.n == 1 ? 0 : query.n, shape.h == 1 ? 0 : query.h, shape.w == 1 ? 0 : query.w});
  }
};

inline constexpr float hidden_score = -unbounded;

/// What the greatest score starts as. It is finite, and far above a hidden score even where that is finite too.
inline constexpr float no_score = std::max(hidden_score / 2, std::numeric_limits<float>::lowest());

/// e^(score - top)
LATHE_INLINE simd::Pack weight_of(const simd::Pack& score, const simd::Pack& top) {
  return simd::exp2_of_negative(simd::at_least(score - top, -100) * std::numbers::log2e_v<float>);
}

/// What turns weighed values into the result. It is 0 where no key was seen.
LATHE_INLINE simd::Floats share_of(simd::Floats total) {
  return xsimd::select(total == simd::Floats(0), total, simd::divide(simd::Floats(1), total));
}

template <class Out, class In>
LATHE_KERNEL void scale_row(Out* y, const In* x, std::int64_t count, float factor) {
  write_row(y, count, [=](std::int64_t i, auto lanes) { return simd::load<float>(x + i, lanes) * factor; });
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
