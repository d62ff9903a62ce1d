// One cache-sized block of a convolution's patch matrix, which never exists as a whole. A patch runs (ky, kx, c).
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/base/image.hpp"
#include "lathe/cpu/kernels/gemm/schemes/base.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// A block of the patches of one group of channels.
template <class Scheme>
struct PatchBlock {
  Image<const typename Scheme::Element> x;  ///< From the group's first channel.
  Window window;
  std::int64_t channels = 0;
  Encoding<typename Scheme::Type, typename Scheme::Dot::Activation> encoding;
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
