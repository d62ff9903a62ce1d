#pragma once

#include <cstdint>

#include "lathe/core/types.hpp"
#include "lathe/simd/memory.hpp"
#include "lathe/simd/min_max.hpp"
#include "lathe/simd/rescale.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// All that a kernel needs to requantise its sums while they are in registers, with a channel in each lane. Next to a
/// short sum's products that is most of the work, and so the two can share the core's units.
template <class Element, class Rescaler = simd::SaturatingRescaler>
struct SavedRescalers {
  const float* table = nullptr;  ///< Null if the layer needs more than this.
  std::int64_t stride = 0;
  std::int32_t zero_point = 0;
  Bounds<std::int32_t> clamp{};
  bool plain = false;  ///< Whether the clamp is a ReLU that the type's own range makes, as converters like to arrange.

  LATHE_INLINE Rescaler at(std::int64_t channel) const { return {table + channel, stride}; }

  /// From the sums of the first channels.
  template <bool is_plain>
  LATHE_INLINE simd::Vec<Element> bytes(simd::Array<simd::Ints, 4> sums) const {
    simd::unroll<4>([&](int v) { sums[v] = at(v * simd::lanes<float>).template operator()<is_plain>(sums[v]); });
    return narrow<!is_plain>(sums);
  }

  template <bool clamps>
  LATHE_INLINE simd::Vec<Element> narrow(const simd::Array<simd::Ints, 4>& rescaled) const {
    const auto bytes =
        simd::narrow_rescaled<Rescaler, Element>(rescaled, simd::Shorts(static_cast<std::int16_t>(zero_point)));
    if constexpr (!clamps) return bytes;
    return simd::min(simd::max(bytes, simd::Vec<Element>(static_cast<Element>(clamp.lower))),
                     simd::Vec<Element>(static_cast<Element>(clamp.upper)));
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
