// How a softmax compares its input's values, and finds their terms.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "lathe/simd/byte_powers.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Element>
class SoftmaxTerms {
 public:
  using Lane = float;
  using Pack = simd::Pack;
  static constexpr Lane lowest = std::numeric_limits<float>::lowest(), highest = 0;

  /// A step of the input multiplies a term by 2^slope.
  explicit SoftmaxTerms(double slope)
      : factor_(static_cast<float>(std::min(slope, static_cast<double>(std::numeric_limits<float>::max())))) {}

  /// Whether `highest` will do in place of a line's maximum.
  static bool takes_any_top() { return false; }

  /// A NaN may be passed over, as it spoils the total.
  LATHE_INLINE static simd::Floats greater(simd::Floats a, simd::Floats b) { return simd::clamp_below(a, b); }

  LATHE_INLINE Pack operator()(const Pack& x, const Pack& top) const {
    return simd::exp2_of_negative((x - top) * factor_);
  }

 private:
  float factor_;
};

/// Its packs hold the bits of integers.
template <simd::Byte Element>
class SoftmaxTerms<Element> {
 public:
  using Lane = std::int32_t;
  using Pack = simd::Pack;
  static constexpr Lane lowest = -128, highest = std::numeric_limits<Element>::max();

  explicit SoftmaxTerms(double slope) : powers_(slope), gentle_(255 * slope < simd::BytePowers::reach) {}

  bool takes_any_top() const { return simd::BytePowers::evenly_precise && gentle_; }

  LATHE_INLINE static simd::Floats greater(simd::Floats a, simd::Floats b) {
    return simd::cast<float>(xsimd::max(simd::cast<Lane>(a), simd::cast<Lane>(b)));
  }

  LATHE_INLINE Pack operator()(const Pack& x, const Pack& top) const {
    return powers_(Pack::of(
        [&](int k) LATHE_INLINE_BODY { return simd::cast<float>(simd::cast<Lane>(top[k]) - simd::cast<Lane>(x[k])); }));
  }

 private:
  simd::BytePowers powers_;
  bool gentle_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
