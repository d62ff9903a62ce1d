// NHWC convolution to a few channels, such as the RGB head of a network that makes pictures.
//
// As a plain product it would fill few lanes, and spend longer packing each patch than using it. So
// the window's columns are *folded* into the channels: the product has a channel for each (kx, o), and a patch is one
// column of the window. Each output then adds up its kx's, from as many neighbouring pixels of the product.
#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/ops/convolution.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// They fit any vector.
inline constexpr std::int64_t most_folded_channels = 4;

/// How many columns of its window a layer folds: all, or else 1.
inline std::int64_t folded_taps(const ConvSpec& spec) {
  const WindowParams& window = spec.window;
  const bool narrow = spec.groups == 1 && spec.output_channels <= most_folded_channels;
  return narrow && window.stride.w == 1 && window.dilation.w == 1 && window.size.w <= 16 ? window.size.w : 1;
}

/// The window of the product, which has a pixel for each column of the input and of its padding.
inline Window fold(Window window, std::int64_t taps) {
  window.w.output += taps - 1;
  window.w.size /= taps;
  return window;
}

/// Both matrices have a vector of room after their end.
template <class Sum>
LATHE_KERNEL void unfold(Sum* sums, Strided<const Sum> product, std::int64_t pixels, std::int64_t channels,
                         std::int64_t taps, const Sum* bias) {
  for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
    simd::Vec<Sum> sum = simd::load<Sum>(bias);
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      keep_rolled();
      sum += simd::load<Sum>(product[pixel + tap] + tap * channels);
    }
    simd::store(sums + pixel * channels, sum);
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
