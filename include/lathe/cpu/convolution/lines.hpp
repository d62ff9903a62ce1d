// Copies of image rows into scratch memory. All of them may write up to one vector past their count.
#pragma once

#include <cstdint>

#include "lathe/simd/memory.hpp"
#include "lathe/simd/shuffle.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Element>
LATHE_INLINE simd::Vec<simd::Bits<Element>> repeat_bits(Element value) {
  return simd::Vec<simd::Bits<Element>>(simd::read<simd::Bits<Element>>(&value));
}

template <class Element>
LATHE_INLINE void fill_line(Element* destination, std::int64_t count, Element value) {
  const auto v = repeat_bits(value);
  for (std::int64_t i = 0; i < count; i += simd::lanes<Element>) simd::store_bits(destination + i, v);
}

/// Every `stride`th element from `source`, given that `readable` elements exist there.
template <int stride, class Element>
LATHE_INLINE simd::Vec<simd::Bits<Element>> load_every(const Element* source, std::int64_t readable) {
  if constexpr (stride == 1) {
    return simd::load_up_to<simd::Bits<Element>>(source, readable);
  } else {
    constexpr int half = stride / 2 * simd::lanes<Element>;
    const auto first = load_every<stride / 2>(source, readable);
    return simd::unzip(first, readable > half ? load_every<stride / 2>(source + half, readable - half) : first)[0];
  }
}

/// A rectangle of a plane to be copied into memory that holds padding.
template <class Element>
struct LineCopy {
  Element* destination = nullptr;
  std::int64_t destination_stride = 0;
  const Element* source = nullptr;
  std::int64_t source_stride = 0;
  std::int64_t lines = 0;
  std::int64_t count = 0;        ///< Elements written a line, at least 1.
  std::int64_t step = 1;         ///< Between the elements that are read.
  const Element* end = nullptr;  ///< As in `Image`.
  Element padding{};             ///< What is written past the count.
};

/// `stride` is the copy's step, or 0 for a step that no shuffle serves.
template <int stride, class Element>
LATHE_KERNEL void copy_lines_by(const LineCopy<Element>& copy) {
  using Lane = simd::Bits<Element>;
  constexpr int lanes = simd::lanes<Element>;
  const auto [destination, destination_stride, source, source_stride, lines, count, step, end, padding] = copy;
  const std::int64_t last = (count - 1) / lanes * lanes;
  const auto tail = simd::first_lanes<Lane>(static_cast<int>(count - last));
  const auto rest = repeat_bits(padding) & ~tail;

  for (std::int64_t line = 0; line < lines; ++line) {
    Element* const to = destination + line * destination_stride;
    const Element* const from = source + line * source_stride;
    if constexpr (stride == 0) {
      for (std::int64_t i = 0; i < count; ++i) to[i] = from[i * step];
    } else {
      constexpr std::int64_t whole = stride * lanes;
      for (std::int64_t i = 0; i < last; i += lanes)
        simd::store_bits(to + i, load_every<stride>(from + i * stride, whole));
      const std::int64_t readable = (end != nullptr ? end - from : (count - 1) * stride + 1) - last * stride;
      const auto v = readable >= whole ? load_every<stride>(from + last * stride, whole)
                                       : load_every<stride>(from + last * stride, readable);
      simd::store_bits(to + last, (v & tail) | rest);
    }
  }
}

template <class Element>
void copy_lines(const LineCopy<Element>& copy) {
  switch (copy.step) {
    case 1: return copy_lines_by<1>(copy);
    case 2: return copy_lines_by<2>(copy);
    case 4: return copy_lines_by<4>(copy);
    default: return copy_lines_by<0>(copy);
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
