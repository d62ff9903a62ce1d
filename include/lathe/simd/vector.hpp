// Vectors, and the few operations on them that are the same on every instruction set.
//
// xsimd's operators, float `select`, `abs`, `to_float` and its integer `min` and `max` are used as they are. Its float
// `/`, `sqrt`, `min` and `max`, its conversions and its shuffles differ between versions or CPUs: use those of simd/.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "lathe/simd/isa.hpp"

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define LATHE_SANITIZED
#endif
#endif

// LATHE_KERNEL marks a function that holds an inner loop: all that it calls is inlined, and it has the registers to
// itself. LATHE_INLINE marks the small functions in such a loop, where one call would spill every accumulator.
#if !defined(__OPTIMIZE__) || defined(__SANITIZE_ADDRESS__) || defined(LATHE_SANITIZED)
#define LATHE_KERNEL  // These builds keep nothing in registers, and would only take longer.
#define LATHE_INLINE_BODY
#elif defined(__clang__)
#define LATHE_KERNEL [[gnu::flatten, gnu::noinline]]
#define LATHE_INLINE_BODY __attribute__((always_inline, flatten))  // Its `flatten` reaches one level deep.
#else
// gcc's `flatten` reaches any depth, but may miss what an `always_inline` function calls: it orders those callees last.
#define LATHE_KERNEL [[gnu::flatten, gnu::noinline]]
#define LATHE_INLINE_BODY
#endif
#define LATHE_INLINE LATHE_INLINE_BODY inline

// One register as another of its size, which may be an array.
#if XSIMD_WITH_EMULATED
#define LATHE_SAME_BITS(To, value) __builtin_bit_cast(To, value)
#else
#define LATHE_SAME_BITS(To, value) reinterpret_cast<To>(value)
#endif

namespace lathe::detail::inline LATHE_ISA::simd {

template <class Lane>
using Vec = xsimd::batch<Lane, Arch>;

using Floats = Vec<float>;
using Ints = Vec<std::int32_t>;
using Shorts = Vec<std::int16_t>;
using Bytes = Vec<std::uint8_t>;

inline constexpr int vector_bytes = sizeof(Bytes);

/// How many elements of this size a vector holds.
template <class Element>
inline constexpr int lanes = vector_bytes / static_cast<int>(sizeof(Element));

/// The unsigned lane of an element's size, for moving elements without looking at them.
template <class Element>
using Bits = std::conditional_t<sizeof(Element) == 1, std::uint8_t,
                                std::conditional_t<sizeof(Element) == 2, std::uint16_t, std::uint32_t>>;

template <class Element>
concept Byte = std::is_same_v<Element, std::uint8_t> || std::is_same_v<Element, std::int8_t>;

template <int value>
using Constant = std::integral_constant<int, value>;

template <class Indices>
struct Unroller;

template <int... i>
struct Unroller<std::integer_sequence<int, i...>> {
  template <class Body>
  LATHE_INLINE void operator()([[maybe_unused]] const Body& body) const {
    (body(Constant<i>{}), ...);
  }
};

/// `unroll<count>(body)` calls `body(Constant<i>{})` for i in [0, count). With a plain loop over an array of vectors,
/// gcc -O2 keeps the array in memory. A function would need a second one for the indices, and compile more slowly.
template <int count>
inline constexpr Unroller<std::make_integer_sequence<int, count>> unroll;

/// An array that `int` indexes. Like a vector, it starts out uninitialised.
template <class Value, int count>
struct Array {
  Value values[static_cast<std::size_t>(count)];  // NOLINT(*-avoid-c-arrays)

  LATHE_INLINE Value& operator[](int i) { return values[i]; }
  LATHE_INLINE const Value& operator[](int i) const { return values[i]; }
};

/// The same bits as other lanes.
template <class To, class From>
LATHE_INLINE Vec<To> cast(Vec<From> v) {
  return Vec<To>(LATHE_SAME_BITS(typename Vec<To>::register_type, v.data));
}

/// The same between any two types that keep a register as their `data`.
template <class To, class From>
LATHE_INLINE To same_bits(From v) {
  return To(LATHE_SAME_BITS(decltype(To::data), v.data));
}

/// `xsimd::select`, which on integers does not compile with xsimd 8, AVX-512 and gcc -O0.
LATHE_INLINE Ints select(xsimd::batch_bool<std::int32_t, Arch> condition, Ints yes, Ints no) {
#if LATHE_VECTOR_BITS == 512
  return _mm512_mask_blend_epi32(condition.data, no.data, yes.data);
#else
  return xsimd::select(condition, yes, no);
#endif
}

/// A whole vector from any address. It goes through bytes, so the memory may have been written as any type.
template <class Lane>
LATHE_INLINE Vec<Lane> load_bits(const void* source) {
  return simd::cast<Lane>(Bytes::load_unaligned(static_cast<const std::uint8_t*>(source)));
}

template <class Lane>
LATHE_INLINE void store_bits(void* destination, Vec<Lane> v) {
  simd::cast<std::uint8_t>(v).store_unaligned(static_cast<std::uint8_t*>(destination));
}

/// One scalar from any address, whatever type it was written as.
template <class Scalar>
LATHE_INLINE Scalar read(const void* source) {
  Scalar scalar;
  std::memcpy(&scalar, source, sizeof scalar);
  return scalar;
}

template <class Lane>
LATHE_INLINE Array<Lane, lanes<Lane>> to_array(Vec<Lane> v) {
  Array<Lane, lanes<Lane>> array;
  simd::store_bits(&array, v);
  return array;
}

/// The vector of `lane(i)`: how the portable forms say what xsimd has no word for.
template <class Lane, class Function>
LATHE_INLINE Vec<Lane> generate(const Function& lane) {
  Array<Lane, lanes<Lane>> array;
  for (int i = 0; i < lanes<Lane>; ++i) array[i] = static_cast<Lane>(lane(i));
  return simd::load_bits<Lane>(&array);
}

/// 0, 1, 2, ...
template <class Lane>
LATHE_INLINE Vec<Lane> iota() {
  static constexpr auto indices = [] {
    std::array<Lane, static_cast<std::size_t>(lanes<Lane>)> array{};
    for (std::size_t i = 0; i < array.size(); ++i) array[i] = static_cast<Lane>(i);
    return array;
  }();
  return simd::load_bits<Lane>(indices.data());
}

/// All ones in the first `count` lanes, from 0 to all of them, and zeros in the rest.
template <class Lane>
LATHE_INLINE Vec<Lane> first_lanes(int count) {
  alignas(64) static constexpr auto ramp = [] {
    std::array<std::uint8_t, 2 * sizeof(Bytes)> bytes{};
    for (std::size_t i = 0; i < sizeof(Bytes); ++i) bytes[i] = 0xff;
    return bytes;
  }();
  return simd::load_bits<Lane>(ramp.data() + (vector_bytes - count * static_cast<int>(sizeof(Lane))));
}

}  // namespace lathe::detail::inline LATHE_ISA::simd
