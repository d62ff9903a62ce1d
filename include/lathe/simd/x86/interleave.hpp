// Each 128-bit block of a vector is interleaved on its own. With a short count the last blocks overlap.
#pragma once

#include <algorithm>
#include <utility>

#include "lathe/simd/portable/interleave.hpp"
#include "lathe/simd/x86/intrinsics.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {
namespace x86 {

inline constexpr int blocks = vector_bytes / block_bytes;

/// The first element of a run that a block takes.
template <class Lane, class Count>
LATHE_INLINE std::ptrdiff_t block_start(int block, Count count) {
  const int last = count_of<Lane>(count) - block_lanes<Lane>;
  return block == 0 ? 0 : block == blocks - 1 ? last : std::min(block * block_lanes<Lane>, last);
}

/// Block i comes from `place(i)`.
template <class Place>
LATHE_INLINE Bytes load_each_block(const Place& place) {
  const auto one = [&](int i) { return x86::load_register<16>(place(i)); };
#if LATHE_VECTOR_BITS == 128
  return one(0);
#else
  const auto two = [&](int i) { return _mm256_inserti128_si256(_mm256_castsi128_si256(one(i)), one(i + 1), 1); };
#if LATHE_VECTOR_BITS == 512
  return _mm512_inserti64x4(_mm512_castsi256_si512(two(0)), two(2), 1);
#else
  return two(0);
#endif
#endif
}

template <int block>
LATHE_INLINE void store_block(void* destination, Bytes v) {
#if LATHE_VECTOR_BITS == 512
  _mm_storeu_si128(static_cast<__m128i*>(destination), _mm512_extracti32x4_epi32(v, block));
#elif LATHE_VECTOR_BITS == 256
  _mm_storeu_si128(static_cast<__m128i*>(destination), _mm256_extracti128_si256(v, block));
#else
  simd::store_bits(destination, v);
#endif
}

/// Zips the first half of the vectors with the second, in items of `size` bytes, until `turns` has halved down to 1.
template <int size, int turns, int ways>
LATHE_INLINE Array<Bytes, ways> zip_halves(const Array<Bytes, ways>& v) {
  if constexpr (turns == 1) {
    return v;
  } else {
    Array<Bytes, ways> zipped;
    simd::unroll<ways / 2>([&](int k) {
      const Bytes a = v[k];
      const Bytes b = v[k + ways / 2];
      if constexpr (size == 8) {
        zipped[2 * k] = LATHE_MM(unpacklo_epi64)(a, b);
        zipped[2 * k + 1] = LATHE_MM(unpackhi_epi64)(a, b);
      } else {
        using Item = Bits<Array<std::uint8_t, size>>;
        const auto pair = simd::zip_blocks(simd::cast<Item>(a), simd::cast<Item>(b));
        simd::unroll<2>([&](int i) { zipped[2 * k + i] = simd::cast<std::uint8_t>(pair[i]); });
      }
    });
    return x86::zip_halves<size, turns / 2>(zipped);
  }
}

#ifdef __SSSE3__

/// In each block, byte i is `byte(i)`.
template <auto byte>
LATHE_INLINE Bytes in_each_block() {
  static constexpr auto bytes = [] {
    std::array<std::uint8_t, sizeof(Bytes)> array{};
    for (std::size_t i = 0; i < array.size(); ++i)
      array[i] = static_cast<std::uint8_t>(byte(static_cast<int>(i % block_bytes)));
    return array;
  }();
  return simd::load_bits<std::uint8_t>(bytes.data());
}

/// The lane of an interleaved block and that of a run, for elements of `size` bytes.
///
/// Three is coprime to a block's lanes, so the elements of one way all have different lanes in the three interleaved
/// blocks. One shuffle moves them there, and blends do the rest.
template <int size>
struct Thirds {
  static constexpr int count = block_bytes / size;

  /// Which way has `lane` of an interleaved block, and the reverse. The square of `count` is 1 modulo 3.
  static constexpr int way_at(int block, int lane) { return (block * count + lane) % 3; }
  static constexpr int block_at(int way, int lane) { return (way + 2 * lane) * count % 3; }

  template <int way>
  static constexpr int spread(int byte) {
    return (block_at(way, byte / size) * count + byte / size) / 3 * size + byte % size;
  }

  template <int way>
  static constexpr int collect(int byte) {
    return (byte / size * 3 + way) % count * size + byte % size;
  }

  template <int third>
  static constexpr int mask(int byte) {
    return byte / size % 3 == third ? 0xff : 0;
  }

  /// Lane i comes from `source(i % 3)`.
  template <class Source>
  LATHE_INLINE static Bytes blend(const Source& source) {
    const auto take = [](Bytes chosen, Bytes a, Bytes b) -> Bytes {
#if defined(__SSE4_1__) && LATHE_VECTOR_BITS < 512
      return LATHE_MM(blendv_epi8)(b, a, chosen);
#else
      return b ^ ((a ^ b) & chosen);
#endif
    };
    return take(in_each_block<mask<2>>(), source(2), take(in_each_block<mask<1>>(), source(1), source(0)));
  }
};

/// Puts each way's share of an interleaved block in one piece.
template <int size, int ways>
constexpr int by_ways(int byte) {
  constexpr int share = block_bytes / size / ways;
  return (byte / size % share * ways + byte / size / share) * size + byte % size;
}

#endif

}  // namespace x86

template <class Lane, int ways, class Count>
LATHE_INLINE void interleave(Lane* y, const Array<const Lane*, ways>& x, Count count) {
  constexpr bool whole = std::is_same_v<Count, Whole>;
  const auto start = [&](int block) { return x86::block_start<Lane>(block, count); };
  Array<Bytes, ways> v;
  simd::unroll<ways>([&](int k) {
    v[k] = whole ? simd::load_bits<std::uint8_t>(x[k]) : x86::load_each_block([&](int i) { return x[k] + start(i); });
  });
  if constexpr (ways != 3) {
    v = x86::zip_halves<sizeof(Lane), ways>(v);
  } else {
#ifdef __SSSE3__
    using Thirds = x86::Thirds<sizeof(Lane)>;
    Array<Bytes, 3> spread;
    simd::unroll<3>([&]<int k>(Constant<k>) {
      spread[k] = LATHE_MM(shuffle_epi8)(v[k], x86::in_each_block<Thirds::template spread<k>>());
    });
    simd::unroll<3>([&](int j) { v[j] = Thirds::blend([&](int i) { return spread[Thirds::way_at(j, i)]; }); });
#else
    return portable::interleave(y, x, count);
#endif
  }
#if LATHE_VECTOR_BITS == 256
  if constexpr (whole) {
    return simd::unroll<ways>([&]<int j>(Constant<j>) {
      constexpr int halves = 2 * j / ways + 16 * (2 + (2 * j + 1) / ways);
      simd::store_bits(y + j * lanes<Lane>,
                       Bytes(_mm256_permute2x128_si256(v[2 * j % ways], v[(2 * j + 1) % ways], halves)));
    });
  }
#endif
  simd::unroll<x86::blocks * ways>([&]<int i>(Constant<i>) {
    x86::store_block<i / ways>(y + ways * start(i / ways) + i % ways * block_lanes<Lane>, v[i % ways]);
  });
}

template <class Lane, int ways, class Count>
LATHE_INLINE void deinterleave(const Array<Lane*, ways>& y, const Lane* x, Count count) {
  const auto start = [&](int block) { return x86::block_start<Lane>(block, count); };
  Array<Bytes, ways> v;
  simd::unroll<ways>(
      [&](int j) { v[j] = x86::load_each_block([&](int i) { return x + ways * start(i) + j * block_lanes<Lane>; }); });
#ifdef __SSSE3__
  if constexpr (ways != 3) {
    // The pieces are a square to transpose.
    simd::unroll<(block_lanes<Lane> > ways ? ways : 0)>(
        [&](int j) { v[j] = LATHE_MM(shuffle_epi8)(v[j], x86::in_each_block<x86::by_ways<sizeof(Lane), ways>>()); });
    v = x86::zip_halves<block_bytes / ways, ways>(v);
  } else {
    using Thirds = x86::Thirds<sizeof(Lane)>;
    const auto old = v;
    simd::unroll<3>([&]<int k>(Constant<k>) {
      const Bytes spread = Thirds::blend([&](int i) { return old[Thirds::block_at(k, i)]; });
      v[k] = LATHE_MM(shuffle_epi8)(spread, x86::in_each_block<Thirds::template collect<k>>());
    });
  }
#else
  if constexpr (ways == 3) return portable::deinterleave(y, x, count);
  if constexpr (ways != 3) v = x86::zip_halves<sizeof(Lane), block_lanes<Lane>>(v);
#endif
  simd::unroll<ways>([&](int k) {
    if constexpr (std::is_same_v<Count, Whole>) {
      simd::store_bits(y[k], v[k]);
    } else {
      simd::unroll<x86::blocks>([&]<int i>(Constant<i>) { x86::store_block<i>(y[k] + start(i), v[k]); });
    }
  });
}

}  // namespace lathe::detail::inline LATHE_ISA::simd
