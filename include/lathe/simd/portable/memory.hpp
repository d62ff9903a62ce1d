// Loads and stores that convert, or that stop short of a whole vector.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>

#include "lathe/core/half.hpp"
#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::simd::portable {

static_assert(std::endian::native == std::endian::little);

/// Up to 8 bytes as a number, from at most two overlapping loads.
LATHE_INLINE std::uint64_t read_prefix(const std::uint8_t* source, int bytes) {
  const auto both_ends = [&]<class Part>(Part) {
    const int last = bytes - static_cast<int>(sizeof(Part));
    return std::uint64_t{simd::read<Part>(source)} | std::uint64_t{simd::read<Part>(source + last)} << (8 * last);
  };
  if (bytes >= 4) return both_ends(std::uint32_t{});
  if (bytes >= 2) return both_ends(std::uint16_t{});
  return bytes == 1 ? *source : 0;
}

/// The first `bytes` bytes, from 0 to a whole vector, and zeros after them. Nothing past them is read.
LATHE_INLINE Bytes load_prefix(const void* source, int bytes) {
  Array<std::uint8_t, vector_bytes> array{};
  std::memcpy(&array, source, static_cast<std::size_t>(bytes));
  return simd::load_bits<std::uint8_t>(&array);
}

/// Copies a multiple of `least` bytes, up to `most`, with two overlapping moves and no call. Both are powers of two.
template <int most = vector_bytes, int least = 1>
LATHE_INLINE void copy_short(void* destination, const void* source, int bytes) {
  constexpr int part = std::max(most / 2, least);
  if (bytes >= part) {
    // The minimum changes nothing, but shows gcc that the second move stays in bounds.
    const unsigned last = std::min(static_cast<unsigned>(bytes - part), unsigned{part});
    std::memcpy(destination, source, part);
    std::memcpy(static_cast<char*>(destination) + last, static_cast<const char*>(source) + last, part);
  } else if constexpr (part > least) {
    copy_short<part, least>(destination, source, bytes);
  }
}

/// Stores the first `count` elements of what is at most a vector.
template <class Element, int most>
LATHE_INLINE void store_prefix(Element* destination, const Array<Element, most>& elements, int count) {
  constexpr int size = sizeof(Element);
  portable::copy_short<most * size, size>(destination, &elements, count * size);
}

/// Loads the first `bytes` bytes, a power of two. The others are unspecified.
template <int bytes>
LATHE_INLINE Bytes load_first(const void* source) {
  return portable::load_prefix(source, bytes);
}

/// Stores the first `bytes` bytes, a power of two.
template <int bytes>
LATHE_INLINE void store_first(void* destination, Bytes v) {
  const auto array = simd::to_array(v);
  std::memcpy(destination, &array, bytes);
}

/// A vector's worth of bytes, each widened to a `Lane`.
template <class Lane, Byte Element>
LATHE_INLINE Vec<Lane> load_widened(const Element* source) {
  return simd::generate<Lane>([&](int i) { return source[i]; });
}

/// Four vectors as one of bytes: saturate(v + offset). The offset is at most 255 in size.
template <Byte Element>
LATHE_INLINE Vec<Element> narrow(const Array<Ints, 4>& v, Shorts offset) {
  using Limits = std::numeric_limits<Element>;
  const auto offsets = simd::to_array(offset);
  return simd::generate<Element>([&](int i) {
    const std::int64_t value = simd::to_array(v[i / lanes<float>])[i % lanes<float>];
    return std::clamp<std::int64_t>(value + offsets[0], Limits::min(), Limits::max());
  });
}

LATHE_INLINE Floats load_halves(const Half* source) {
  return simd::generate<float>([&](int i) { return static_cast<float>(source[i]); });
}

/// Rounds to nearest, ties to even.
LATHE_INLINE void store_halves(Half* destination, Floats v) {
  const auto array = simd::to_array(v);
  for (int i = 0; i < lanes<float>; ++i) destination[i] = array[i];
}

// For CPUs without conversion instructions: binary16 in the low bits of each lane, to and from binary32.

LATHE_INLINE Floats expand_half_bits(Ints half) {
  const Ints magnitude = (half & Ints(0x7fff)) << 13;
  const Ints rebiased = magnitude + Ints(112 << 23);
  // A denormal is read as 2^-14 (1 + fraction), and the 2^-14 taken off again.
  const Ints denormal = simd::cast<std::int32_t>(simd::cast<float>(rebiased + Ints(1 << 23)) - Floats(0x1p-14F));
  const Ints finite = simd::select(magnitude < Ints(1 << 23), denormal, rebiased);
  const Ints bits = simd::select(magnitude < Ints(31 << 23), finite, rebiased + Ints(112 << 23));
  return simd::cast<float>(bits | ((half >> 15) << 31));
}

LATHE_INLINE Ints round_to_half_bits(Floats v) {
  const Ints bits = simd::cast<std::int32_t>(v);
  const Ints magnitude = bits & Ints(0x7fffffff);
  // Next to 0.5 a float's last place is that of a denormal half, so the addition does the rounding.
  const Ints denormal = simd::cast<std::int32_t>(simd::cast<float>(magnitude) + Floats(0.5F)) - Ints(126 << 23);
  const Ints normal = (magnitude - Ints((112 << 23) - 0xfff) + ((magnitude >> 13) & Ints(1))) >> 13;
  const Ints finite = simd::select(magnitude < Ints(113 << 23), denormal, normal);
  const Ints beyond = simd::select(magnitude > Ints(255 << 23), Ints(0x7e00), Ints(0x7c00));
  return simd::select(magnitude < Ints(143 << 23), finite, beyond) | ((bits >> 16) & Ints(0x8000));
}

}  // namespace lathe::detail::inline LATHE_ISA::simd::portable
