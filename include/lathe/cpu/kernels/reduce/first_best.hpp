// Where the greatest value lies: the first NaN, else the first tie.
#pragma once

#include <cstdint>
#include <limits>

#include "lathe/cpu/kernels/base/axis_slices.hpp"
#include "lathe/simd/arithmetic.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// For each lane. Every element type is exact as a float. The index is moved as a float too, and never computed on.
struct FirstBest {
  simd::Floats value;
  simd::Floats index;

  LATHE_INLINE FirstBest(simd::Floats first, simd::Ints at) : value(first), index(simd::cast<float>(at)) {}

  LATHE_INLINE void offer(simd::Floats candidate, simd::Ints at) {
    index = xsimd::select((candidate <= value) | xsimd::isnan(value), index, simd::cast<float>(at));
    value = simd::maximum(value, candidate);
  }

  LATHE_INLINE simd::Ints indices() const { return simd::cast<std::int32_t>(index); }
};

template <class Element>
struct ArgKernel {
  /// -1 finds the least value.
  float sign;

  /// One vector alone would wait for each comparison.
  LATHE_KERNEL void four_vectors(Strided<const Element> x, Strided<std::int32_t> y, std::int64_t length) const {
    using simd::Ints;
    constexpr int lanes = simd::lanes<float>;
    if constexpr (simd::Byte<Element>) {
      if (length <= last_key) return by_keys(x, y, length);
    }
    const auto at = [&, factor = simd::Floats(sign)](std::int32_t step, int i)
                        LATHE_INLINE_BODY { return simd::load<float>(x[step] + i * lanes) * factor; };
    simd::Array<FirstBest, 4> best{
        {{at(0, 0), Ints(0)}, {at(0, 1), Ints(0)}, {at(0, 2), Ints(0)}, {at(0, 3), Ints(0)}}};
    for (std::int32_t step = 1; step < length; ++step)
      simd::unroll<4>([&](int i) { best[i].offer(at(step, i), Ints(step)); });
    simd::unroll<4>([&](int i) { simd::store(y.data + i * lanes, best[i].indices()); });
  }

  /// A byte and its index, counted down from this, fit one integer. The greatest of those has both.
  static constexpr std::int32_t last_key = (1 << 22) - 1;

  LATHE_INLINE void by_keys(Strided<const Element> x, Strided<std::int32_t> y, std::int64_t length) const {
    using simd::Ints;
    constexpr int lanes = simd::lanes<float>;
    const Ints lowest(std::numeric_limits<std::int32_t>::min());
    simd::Array<Ints, 4> best{lowest, lowest, lowest, lowest};
    for (std::int32_t step = 0; step < length; ++step) {
      const Ints pattern((sign < 0 ? -1 : last_key) - step);
      simd::unroll<4>([&](int i) {
        best[i] = xsimd::max(best[i], (simd::load<std::int32_t>(x[step] + i * lanes) << 22) ^ pattern);
      });
    }
    simd::unroll<4>([&](int i) { simd::store(y.data + i * lanes, ~best[i] & Ints(last_key)); });
  }

  LATHE_KERNEL void operator()(const LineBundle<Element, std::int32_t> bundle) const {
    using simd::Floats;
    using simd::Ints;
    const Floats factor(sign);
    // An unused lane repeats the line's first element, or its own last one, which never comes first.
    Floats previous(static_cast<float>(*bundle.x.data));
    previous = bundle.load(0, previous);
    FirstBest best(previous * factor, Ints(0));
    for (std::int32_t step = 1; step < bundle.steps; ++step) {
      previous = bundle.load(step, previous);
      best.offer(previous * factor, Ints(step));
    }
    if (!bundle.single) return bundle.store(0, best.indices());

    const Floats top = bundle.spread(best.value, [](Floats a, Floats b) { return simd::maximum(a, b); });
    const Ints indices = best.indices() * simd::lanes<float> + simd::iota<std::int32_t>();
    const Floats winners = xsimd::select((best.value == top) | xsimd::isnan(best.value), simd::cast<float>(indices),
                                         simd::cast<float>(Ints(std::numeric_limits<std::int32_t>::max())));
    *bundle.y.data =
        simd::fold_lanes(simd::cast<std::int32_t>(winners), [](Ints a, Ints b) { return xsimd::min(a, b); });
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
