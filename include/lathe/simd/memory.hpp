// Loads and stores of any element into any lane that holds it, whole or in part.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/simd/bf16.hpp"
#include "lathe/simd/portable/memory.hpp"

#if defined(LATHE_SIMD_X86)
#include "lathe/simd/x86/memory.hpp"
#elif defined(LATHE_SIMD_NEON)
#include "lathe/simd/neon/memory.hpp"
#endif

namespace lathe::detail::inline LATHE_ISA::simd {

/// Whether part of a vector is loaded and stored as quickly as all of it.
#if defined(LATHE_SIMD_X86) && LATHE_VECTOR_BITS == 512
inline constexpr bool has_masks = true;
#else
inline constexpr bool has_masks = false;
#endif

/// In place of a count of lanes: all of them.
struct Whole {};

/// A vector of `Lane` from as many elements: halves become floats, and bytes widen to integers or floats. Floats
/// round to BF16 in 16-bit lanes. Elements of the lane's size keep their bits.
template <class Lane, class Element>
LATHE_INLINE Vec<Lane> load(const Element* source, Whole /*count*/ = {}) {
  if constexpr (sizeof(Lane) == sizeof(Element)) {
    return simd::load_bits<Lane>(source);
  } else if constexpr (std::is_same_v<Element, float>) {
    return simd::round_to_bf16(simd::load_bits<float>(source), simd::load_bits<float>(source + lanes<float>));
  } else if constexpr (std::is_same_v<Element, Half>) {
    return simd::load_halves(source);
  } else if constexpr (std::is_same_v<Lane, float>) {
    return xsimd::to_float(simd::load_widened<std::int32_t>(source));
  } else {
    return simd::load_widened<Lane>(source);
  }
}

/// Reads `count` elements, from 0 to a whole vector. The other lanes are zero.
template <class Lane, class Element>
LATHE_INLINE Vec<Lane> load(const Element* source, int count) {
  if constexpr (sizeof(Lane) < sizeof(Element)) {
    const int first = std::min(count, lanes<float>);
    return simd::round_to_bf16(simd::load<float>(source, first), simd::load<float>(source + first, count - first));
  } else {
    const auto padded = simd::to_array(simd::load_prefix(source, count * static_cast<int>(sizeof(Element))));
    return simd::load<Lane>(reinterpret_cast<const Element*>(&padded));
  }
}

/// A whole vector if `readable` elements are enough for one, else those.
template <class Lane, class Element>
LATHE_INLINE Vec<Lane> load_up_to(const Element* source, std::int64_t readable) {
  if (readable >= lanes<Lane>) [[likely]] {
    return simd::load<Lane>(source);
  }
  return simd::load<Lane>(source, static_cast<int>(std::max<std::int64_t>(readable, 0)));
}

/// Floats round to halves, and 32-bit integers saturate to bytes. Lanes of the element's size keep their bits.
template <class Element, class Lane>
LATHE_INLINE void store(Element* destination, Vec<Lane> v, Whole /*count*/ = {}) {
  if constexpr (sizeof(Lane) == sizeof(Element)) {
    simd::store_bits(destination, v);
  } else if constexpr (std::is_same_v<Element, Half>) {
    simd::store_halves(destination, v);
  } else {
    const Vec<Element> bytes = simd::narrow<Element>({v, v, v, v}, Shorts(std::int16_t{0}));
    simd::store_first<lanes<Lane>>(destination, simd::cast<std::uint8_t>(bytes));
  }
}

/// Writes `count` elements, from 0 to a whole vector.
template <class Element, class Lane>
LATHE_INLINE void store(Element* destination, Vec<Lane> v, int count) {
  Array<Element, lanes<Lane>> whole;
  simd::store(&whole[0], v);
  simd::store_prefix(destination, whole, count);
}

/// Covers `count` elements with `body(first, Whole{})`, and what remains with one `body(first, int count)`.
template <class Lane, class Body>
LATHE_INLINE void for_each_vector(std::int64_t count, const Body& body) {
  std::int64_t i = 0;
  for (; i + lanes<Lane> <= count; i += lanes<Lane>) body(i, Whole{});
  if (i < count) body(i, static_cast<int>(count - i));
}

}  // namespace lathe::detail::inline LATHE_ISA::simd
