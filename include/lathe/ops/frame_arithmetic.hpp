// The integer arithmetic from a frame's bytes to 8-bit pixels, which every back end follows.
//
// Each of a frame's three components is filtered along the height and then along the width. Only then, at the output's
// resolution, does a matrix make colours of them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "lathe/ops/frame.hpp"

namespace lathe {

enum class ColorMatrix : std::uint8_t { bt601, bt709 };

enum class ColorRange : std::uint8_t {
  limited,  ///< Y from 16 to 235 and chroma from 16 to 240, as in video.
  full,     ///< From 0 to 255, as in JPEG.
};

namespace detail {

/// The fractional bits of a filter's weight, of a filtered component, and of a colour matrix's factor.
inline constexpr int frame_weight_bits = 14, frame_value_bits = 7, frame_factor_bits = 13;

/// Resamples one axis of a plane. An output is the mean over a window, which is its own extent or one cell if that is
/// more: the mean of its area when shrinking, and linear interpolation when growing.
struct AreaFilter {
  // In a unit that makes them whole numbers. Output `i` has the window of `width` from `start + i step`.
  std::int32_t start, step, width, cell;
  /// The cells that may be read. They reach outwards as far as a window does.
  std::int32_t first, last;

  /// `pixels` of the frame become `outputs`. A cell of the plane covers `subsampling` pixels.
  static AreaFilter of(Range pixels, std::int64_t outputs, std::int64_t subsampling, bool backwards) {
    const std::int64_t cell = 2 * outputs * subsampling;
    const std::int64_t width = std::max(2 * pixels.size(), cell);
    const std::int64_t step = (backwards ? -2 : 2) * pixels.size();
    const std::int64_t centre = 2 * outputs * (backwards ? pixels.end : pixels.begin) + step / 2;
    const auto narrow = [](auto... numbers) { return AreaFilter{static_cast<std::int32_t>(numbers)...}; };
    return narrow(centre - width / 2, step, width, cell, pixels.begin / subsampling, (pixels.end - 1) / subsampling);
  }

  Range cells(std::int64_t i) const {
    return {std::max(begin(i) / cell, first), std::min((begin(i) + width - 1) / cell, last) + 1};
  }

  /// No output has more.
  std::int64_t most_cells() const { return ceil_div(width, cell) + 1; }

  /// Calls `visit(cell, weight)` for each. It is the running total that is rounded, so the weights add up to exactly 1.
  void for_each_cell(std::int64_t i, const auto& visit) const {
    constexpr std::int32_t one = 1 << frame_weight_bits;
    const Range all = cells(i);
    std::int32_t total = 0;
    for (auto k = static_cast<std::int32_t>(all.begin); k < all.end; ++k) {
      const std::int32_t next = k + 1 == all.end ? one : (((k + 1) * cell - begin(i)) * one + width / 2) / width;
      visit(k, next - std::exchange(total, next));
    }
  }

 private:
  std::int32_t begin(std::int64_t i) const { return start + static_cast<std::int32_t>(i) * step; }
};

/// One channel of a pixel from the filtered components, in the order that the frame has them.
struct ColorFormula {
  static constexpr int shift = frame_value_bits + frame_factor_bits;

  std::array<std::int16_t, 3> factors{};
  std::int32_t offset = 1 << (shift - 1);

  /// `color` is 0 for red, 1 for green and 2 for blue.
  static ColorFormula of(PixelFormat format, ColorMatrix matrix, ColorRange range, std::size_t color) {
    const auto factor = [](std::int64_t dividend, std::int64_t divisor) {
      return static_cast<std::int16_t>(floor_div(dividend * (2 << frame_factor_bits) + divisor, 2 * divisor));
    };
    ColorFormula formula;
    if (!is_yuv(format)) {
      formula.factors[format == PixelFormat::bgr ? 2 - color : color] = factor(1, 1);
      return formula;
    }
    // The shares of red, blue and green in luma.
    constexpr std::int64_t whole = 10'000;
    const std::int64_t r = matrix == ColorMatrix::bt601 ? 2990 : 2126;
    const std::int64_t b = matrix == ColorMatrix::bt601 ? 1140 : 722;
    const std::int64_t g = whole - r - b;
    const bool full = range == ColorRange::full;
    const auto chroma = [&](std::int64_t share, std::size_t own_color) {
      const std::int64_t part = color == own_color ? g : color == 1 ? -share : 0;
      return factor(2 * (whole - share) * part * 255, whole * g * (full ? 255 : 224));
    };
    auto& [y, u, v] = formula.factors;
    formula.factors = {factor(255, full ? 255 : 219), chroma(b, 2), chroma(r, 0)};
    formula.offset -= ((full ? 0 : 16) * y + 128 * (u + v)) * (1 << frame_value_bits);
    if (format == PixelFormat::nv21) std::swap(u, v);
    return formula;
  }
};

/// Where a frame keeps one of its three components.
struct Component {
  std::size_t plane;
  std::int64_t channel;

  static Component of(PixelFormat format, std::size_t index) {
    const std::size_t plane = std::min(index, count_planes(format) - 1);
    return {plane, static_cast<std::int64_t>(index - plane)};
  }
};

}  // namespace detail
}  // namespace lathe
