// Each 128-bit block of a vector is interleaved on its own. With a short count AVX-512 masks its loads and
// stores, and the two blocks of AVX2 overlap.
#pragma once

#include <algorithm>
#include <utility>

#include "lathe/simd/portable/interleave.hpp"
#include "lathe/simd/x86/intrinsics.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {
namespace x86 {

inline constexpr int blocks = vector_bytes / block_bytes;

#if LATHE_VECTOR_BITS == 512

/// The first `bytes` lanes, of which there may be fewer than none or more than all.
LATHE_INLINE __mmask64 first_bytes(int bytes) { return x86::first_bits(std::clamp(bytes, 0, 64)); }

/// Vector `index` of `ways * count` elements.
template <int ways, class Lane, class Count>
LATHE_INLINE Bytes load_part(const Lane* run, int index, Count count) {
  if constexpr (std::is_same_v<Count, Whole>) {
    Bytes v = simd::load_bits<std::uint8_t>(run + index * lanes<Lane>);
    asm("" : "+v"(v.data));  // gcc would load it again for each use, across two cache lines.
    return v;
  } else {
    const int bytes = ways * count * int{sizeof(Lane)} - index * vector_bytes;
    return bytes > 0 ? _mm512_maskz_loadu_epi8(first_bytes(bytes), run + index * lanes<Lane>) : Bytes(0).data;
  }
}

template <int ways, class Lane, class Count>
LATHE_INLINE void store_part(Lane* run, int index, Count count, Bytes v) {
  if constexpr (std::is_same_v<Count, Whole>) {
    simd::store_bits(run + index * lanes<Lane>, v);
  } else if (const int bytes = ways * count * int{sizeof(Lane)} - index * vector_bytes; bytes > 0) {
    _mm512_mask_storeu_epi8(run + index * lanes<Lane>, first_bytes(bytes), v);
  }
}

/// Takes the blocks of the vectors as a dense matrix with so many rows, and transposes it.
template <int rows, int ways>
LATHE_INLINE Array<Bytes, ways> transpose_blocks(const Array<Bytes, ways>& v) {
  Array<Bytes, ways> result;
  simd::unroll<ways>([&]<int j>(Constant<j>) {
    constexpr auto source = [](int lane) {
      const int block = blocks * j + lane / 2;
      return 2 * (block % rows * (blocks * ways / rows) + block / rows) + lane % 2;
    };
    const __m512i indices =
        _mm512_setr_epi64(source(0), source(1), source(2), source(3), source(4), source(5), source(6), source(7));
    __mmask8 later = 0;  // The lanes that come from the third vector or the fourth.
    simd::unroll<8>([&](int lane) { later |= static_cast<__mmask8>(source(lane) / 16 << lane); });
    result[j] = _mm512_permutex2var_epi64(v[0], indices, v[1]);
    if constexpr (ways == 3) result[j] = _mm512_mask_permutexvar_epi64(result[j], later, indices, v[2]);
    if constexpr (ways == 4)
      result[j] = _mm512_mask_blend_epi64(later, result[j], _mm512_permutex2var_epi64(v[2], indices, v[3]));
  });
  return result;
}

#endif

/// `ways` interleaved runs as that many vectors, such that what lies together in memory is in the same block of each.
template <int ways, class Lane, class Count>
LATHE_INLINE Array<Bytes, ways> load_ways(const Lane* x, Count count) {
  Array<Bytes, ways> v;
#if LATHE_VECTOR_BITS == 512
  simd::unroll<ways>([&](int j) { v[j] = x86::load_part<ways>(x, j, count); });
  if constexpr (ways > 1) v = x86::transpose_blocks<blocks>(v);
#else
  const int last = count_of<Lane>(count) - block_lanes<Lane>;
  simd::unroll<ways>([&](int j) {
    v[j] = ways == 1 && std::is_same_v<Count, Whole>
               ? simd::load_bits<std::uint8_t>(x)
               : simd::cast<std::uint8_t>(simd::load_blocks(x + j * block_lanes<Lane>, ways * last));
  });
#endif
  return v;
}

template <int ways, class Lane, class Count>
LATHE_INLINE void store_ways(Lane* y, [[maybe_unused]] Count count, Array<Bytes, ways> v) {
#if LATHE_VECTOR_BITS == 512
  if constexpr (ways > 1) v = x86::transpose_blocks<ways>(v);
  simd::unroll<ways>([&](int j) { x86::store_part<ways>(y, j, count, v[j]); });
#elif LATHE_VECTOR_BITS == 256
  simd::unroll<ways>([&]<int j>(Constant<j>) {
    if constexpr (!std::is_same_v<Count, Whole>) {
      Lane* const low = y + j * block_lanes<Lane>;
      Lane* const high = low + ways * (count - block_lanes<Lane>);
      _mm256_storeu2_m128i(reinterpret_cast<__m128i*>(high), reinterpret_cast<__m128i*>(low), v[j]);
    } else if constexpr (ways > 1) {
      constexpr int halves = 2 * j / ways + 16 * (2 + (2 * j + 1) / ways);
      simd::store_bits(y + j * lanes<Lane>,
                       Bytes(_mm256_permute2x128_si256(v[2 * j % ways], v[(2 * j + 1) % ways], halves)));
    } else {
      simd::store_bits(y, v[j]);
    }
  });
#else
  simd::unroll<ways>([&](int j) { simd::store_bits(y + j * lanes<Lane>, v[j]); });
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
  Array<Bytes, ways> v;
  simd::unroll<ways>([&](int k) { v[k] = x86::load_ways<1>(x[k], count)[0]; });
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
  x86::store_ways(y, count, v);
}

template <class Lane, int ways, class Count>
LATHE_INLINE void deinterleave(const Array<Lane*, ways>& y, const Lane* x, Count count) {
  Array<Bytes, ways> v = x86::load_ways<ways>(x, count);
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
  simd::unroll<ways>([&](int k) { x86::store_ways<1>(y[k], count, {v[k]}); });
}

}  // namespace lathe::detail::inline LATHE_ISA::simd
