// One cache-sized block of a convolution's patch matrix, which never exists as a whole. A patch runs (ky, kx, c).
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "lathe/cpu/kernels/base/image.hpp"
#include "lathe/simd/dot.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// How stored values become a dot's operands: by a subtraction, which for bytes wraps.
template <class T, class Dot, class Lane = typename Dot::Activation>
struct Encoding {
  using Element = typename T::storage;

  std::int32_t zero_point = 0;

  /// 16 bits have room to take off the zero point. Bytes only move to the range that the instruction wants.
  std::int32_t offset() const {
    if constexpr (Dot::values_per_word < 4) return zero_point;
    return (std::is_signed_v<Element> ? 0 : 128) - (std::is_signed_v<Lane> ? 0 : 128);
  }

  /// The real value 0, stored and encoded.
  Element stored_zero() const { return static_cast<Element>(static_cast<Bias<T>>(zero_point)); }
  std::int32_t zero() const { return zero_point - offset(); }

  auto function() const {
    return [shift = simd::Vec<Lane>(static_cast<Lane>(offset()))](simd::Vec<Lane> v) {
      return FloatType<T> ? v : v - shift;
    };
  }
};

/// A block of the patches of one group of channels.
template <class T, class Dot>
struct PatchBlock {
  Image<const typename T::storage> x;  ///< From the group's first channel.
  Window window;
  std::int64_t channels = 0;
  Encoding<T, Dot> encoding;
  Range pixels;  ///< Output pixels, counted through the whole batch.
  Range depth;   ///< It starts on a word.

  /// A place in a patch.
  struct Cursor {
    std::int64_t ky, kx, c;
  };

  Cursor first() const {
    if (depth.begin < channels) return {0, 0, depth.begin};
    return {depth.begin / channels / window.w.size, depth.begin / channels % window.w.size, depth.begin % channels};
  }

  /// The cursor at the start of the tap `kx`, which may be one past its row.
  Cursor at_tap(std::int64_t ky, std::int64_t kx) const {
    return kx < window.w.size ? Cursor{ky, kx, 0} : Cursor{ky + 1, 0, 0};
  }

  [[gnu::noinline]] Position first_pixel() const {
    const std::int64_t row = pixels.begin / window.w.output;
    return {row / window.h.output, row % window.h.output, pixels.begin % window.w.output, 0};
  }

  /// The part of a patch outside which all of the block's pixels have rows of padding. It is never empty.
  Range real_depth() const {
    const std::int64_t row_depth = window.w.size * channels;
    const std::int64_t top = first_pixel().h;
    const std::int64_t bottom = top + (pixels.begin % window.w.output + pixels.size() - 1) / window.w.output;
    if (bottom >= window.h.output) return {0, window.h.size * row_depth};
    const std::int64_t begin = std::min(window.h.real_taps(bottom).begin, window.h.size - 1);
    return {begin * row_depth, std::max(window.h.real_taps(top).end, begin + 1) * row_depth};
  }

  /// Whether each patch is a pixel of the input, and the block's are evenly spaced.
  bool pointwise() const {
    const Size2d size{window.h.input, window.w.input};
    return window.h.identity() && window.w.identity() &&
           (x.joins_images(size) ||
            (x.joins_rows(size) && pixels.begin % window.outputs() + pixels.size() <= window.outputs()));
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
