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
