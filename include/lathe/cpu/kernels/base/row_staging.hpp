// Copies of image rows into scratch memory. All of them may write up to one vector past their count.
#pragma once

#include <cstdint>

#include "lathe/core/compact.hpp"
#include "lathe/cpu/kernels/base/with_constant.hpp"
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
  for (std::int64_t i = 0; i < count; i += simd::lanes<Element>) {
    keep_rolled();
    simd::store_bits(destination + i, v);
  }
}

/// It reads a whole number of vectors too.
LATHE_KERNEL inline void widen_halves(float* destination, const Half* source, std::int64_t count) {
  constexpr int lanes = simd::lanes<float>;
  const auto widen = [&](std::int64_t i) { simd::store(destination + i, simd::load<float>(source + i)); };
  std::int64_t i = 0;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    keep_rolled();
    simd::unroll<4>([&](int k) { widen(i + k * lanes); });
  }
  for (; i < count; i += lanes) {
    keep_rolled();
    widen(i);
  }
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

/// A rectangle of some planes, to be copied into memory that holds padding.
template <class Element>
struct RowStaging {
  Element* destination = nullptr;
  std::int64_t destination_stride = 0;
  const Element* source = nullptr;
  std::int64_t source_stride = 0;
  std::int64_t lines = 0;
  std::int64_t count = 0;        ///< Elements written a line, at least 1.
  std::int64_t step = 1;         ///< Between the elements that are read.
  const Element* end = nullptr;  ///< As in `Image`.
  Element padding{};             ///< What is written past the count.

  std::int64_t planes = 1, destination_plane = 0, source_plane = 0;

  /// With a step of 2, the elements in between can go this far from the destination. There are `count` or one fewer.
  std::int64_t odd_offset = 0, odd_count = 0;

  /// Takes over another copy of the same lines, if one of the two reads between the other's elements.
  bool absorb(RowStaging other) {
    if (lines == 0 || other.lines == 0) return false;
    RowStaging even = *this;
    if (other.source < source) std::swap(even, other);
    if (other.source != even.source + 1 || (other.count != even.count && other.count != even.count - 1)) return false;
    *this = even;
    odd_offset = other.destination - destination;
    odd_count = other.count;
    return true;
  }
};

/// `stride` is the copy's step, or 0 for a step that no shuffle serves.
template <int stride, bool with_odd, class Element>
LATHE_KERNEL void stage_rows_by(const RowStaging<Element>& arguments) {
  using Lane = simd::Bits<Element>;
  constexpr int lanes = simd::lanes<Element>;
  constexpr std::int64_t whole = stride * lanes;
  const RowStaging<Element> copy = arguments;  // A copy that no store can alias.
  const std::int64_t last = (copy.count - 1) / lanes * lanes;
  const std::int64_t span = std::max((copy.count - 1) * stride + 1, 2 * copy.odd_count);
  const auto padding = repeat_bits(copy.padding);
  const simd::Array<simd::Vec<Lane>, 2> tails{
      simd::first_lanes<Lane>(static_cast<int>(copy.count - last)),
      simd::first_lanes<Lane>(with_odd ? static_cast<int>(copy.odd_count - last) : 0)};
  const auto move = [&](Element* to, const Element* from, std::int64_t readable, bool is_last) {
    const auto put = [&](Element* place, simd::Vec<Lane> v, int parity) {
      simd::store_bits(place, is_last ? padding ^ ((v ^ padding) & tails[parity]) : v);
    };
    if constexpr (with_odd) {
      const auto first = load_every<1>(from, readable);
      const auto both = simd::unzip(first, readable > lanes ? load_every<1>(from + lanes, readable - lanes) : first);
      put(to, both[0], 0);
      put(to + copy.odd_offset, both[1], 1);
    } else if constexpr (stride > 0) {
      put(to, load_every<stride>(from, readable), 0);
    }
  };

  for (std::int64_t plane = 0; plane < copy.planes; ++plane) {
    Element* to = copy.destination + plane * copy.destination_plane;
    const Element* const top = copy.source + plane * copy.source_plane;
    for (std::int64_t line = 0; line < copy.lines; ++line, to += copy.destination_stride) {
      const Element* const from = top + line * copy.source_stride;
      if constexpr (stride == 0) {
        for (std::int64_t i = 0; i < copy.count; ++i) to[i] = from[i * copy.step];
      } else {
        for (std::int64_t i = 0; i < last; i += lanes) move(to + i, from + i * stride, whole, false);
        const std::int64_t readable = (copy.end != nullptr ? copy.end - from : span) - last * stride;
        if (readable >= whole) [[likely]] {
          move(to + last, from + last * stride, whole, true);
        } else {
          move(to + last, from + last * stride, readable, true);
        }
      }
    }
  }
}

template <class Element>
void stage_rows(const RowStaging<Element>& copy) {
  if (copy.step == 2 && copy.odd_count > 0) return stage_rows_by<2, true>(copy);
  const auto by = [&]<int step>(simd::Constant<step>) { stage_rows_by<step, false>(copy); };
  if (!with_constant<1, 2, 4>(copy.step, by)) by(simd::Constant<0>{});
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
