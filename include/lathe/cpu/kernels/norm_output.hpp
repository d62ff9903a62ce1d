// The second pass of a normalisation: from the lines' statistics to the output.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "lathe/cpu/kernels/activation.hpp"
#include "lathe/cpu/kernels/moments.hpp"
#include "lathe/ops/normalization.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Gamma and beta from some place on. A vector may overhang their end.
struct Factors {
  const float* gamma;
  const float* beta;
  std::int64_t step;  ///< 1, or 0 if they stay the same.

  Factors operator+(std::int64_t offset) const { return {gamma + offset, beta + offset, step}; }

  LATHE_INLINE simd::Floats load(const float* values, std::int64_t i) const {
    return step == 0 ? simd::Floats(*values) : simd::load<float>(values + i);
  }

  static Factors none() {
    static constexpr float one = 1;
    static constexpr float zero = 0;
    return {&one, &zero, 0};
  }
};

/// (x - mean) * scale + shift, on stored values.
struct Affine {
  simd::Floats mean, scale, shift;

  LATHE_INLINE simd::Floats operator()(simd::Floats x) const { return simd::fma(x - mean, scale, shift); }
  LATHE_INLINE simd::Floats folded(simd::Floats x) const { return simd::fma(x, scale, shift); }
};

/// An `Affine` for each line.
class AffineTable {
 public:
  /// From statistics, in the units of `in_kernel_units`. `zero` is the stored value of 0.
  LATHE_KERNEL void fill(const LineSums& from, std::int64_t lines, Statistics statistics, float epsilon, float zero,
                         float terms, const Factors& factors) {
    using simd::Floats;
    const Floats share(1 / static_cast<float>(from.count));
    // A constant line gives beta even where the scale is beyond floats.
    const auto finite = [largest = Floats(std::numeric_limits<float>::max())](Floats v) {
      return simd::clamp(v, -largest, largest);
    };
    for (int i = 0; i < lines; i += simd::lanes<float>) {
      const Floats origin = simd::load<float>(&from.origins[i]);
      const Floats gap = simd::load<float>(&from.sums[i]) * share;
      const Floats variance = simd::maximum(simd::load<float>(&from.squares[i]) * share - gap * gap, Floats(0));
      Floats mean = origin + gap;
      Floats rest = gap - (mean - origin);
      Floats square = variance + epsilon;
      if (statistics == Statistics::length) {
        const Floats centre = mean - zero + rest;
        square = simd::maximum(simd::fma(centre, centre, variance) * terms, Floats(epsilon));
        mean = Floats(zero);
        rest = Floats(0);
      }
      const Floats scale = finite(simd::divide(factors.load(factors.gamma, i), simd::sqrt(square)));
      store(i, {mean, scale, finite(factors.load(factors.beta, i) - rest * scale)});
      simd::store(&variance_[i], variance);
    }
    folded_ = false;
  }

  /// From given statistics. The means lie as the factors do.
  void fill(std::int64_t lines, const float* means, float zero, const Factors& factors) {
    for (int i = 0; i < lines; i += simd::lanes<float>) {
      store(i, {factors.load(means, i) + zero, factors.load(factors.gamma, i), factors.load(factors.beta, i)});
    }
    folded_ = false;
  }

  /// Takes the means into the shifts, which saves a subtraction, unless that would cancel digits that count in some
  /// line. For floats the terms must be within 16 deviations of the output, so a constant line still gives beta.
  LATHE_KERNEL void fold(std::int64_t lines, bool quantized) {
    using simd::Floats;
    for (int i = 0; i < lines; i += simd::lanes<float>) {
      const Affine a = from(i);
      const Floats size = xsimd::abs(a.mean * a.scale) + xsimd::abs(a.shift);
      const Floats limit = quantized ? Floats(0x1p28F) : simd::load<float>(&variance_[i]) * a.scale * a.scale * 256.0F;
      const auto overhangs = simd::iota<float>() >= Floats(static_cast<float>(lines - i));
      if (!xsimd::all((size * size < limit) | overhangs)) return;
    }
    for (int i = 0; i < lines; i += simd::lanes<float>) {
      const Affine a = from(i);
      store(i, {Floats(0), a.scale, simd::fma(-a.mean, a.scale, a.shift)});
    }
    folded_ = true;
  }

  /// Whether every mean is 0.
  bool folded() const { return folded_; }

  /// For rows of several pixels. `times` is a power of two.
  void repeat(std::int64_t lines, std::int64_t times) {
    for (std::int64_t done = lines; done < lines * times; done *= 2) {
      for (float* const values : {mean_.data(), scale_.data(), shift_.data()}) copy_row(values + done, values, done);
    }
  }

  /// One line's in every lane.
  LATHE_INLINE Affine of(std::int64_t line) const {
    const auto i = static_cast<int>(line);
    return {simd::Floats(mean_[i]), simd::Floats(scale_[i]), simd::Floats(shift_[i])};
  }

  /// Those of neighbouring lines.
  LATHE_INLINE Affine from(std::int64_t line) const {
    const auto load = [line](const Column& values) { return simd::load<float>(values.values + line); };
    return {load(mean_), load(scale_), load(shift_)};
  }

 private:
  using Column = Buffer<float, LineSums::most_lines + simd::lanes<float>>;

  LATHE_INLINE void store(int line, const Affine& affine) {
    simd::store(&mean_[line], affine.mean);
    simd::store(&scale_[line], affine.scale);
    simd::store(&shift_[line], affine.shift);
  }

  Column mean_{}, scale_{}, shift_{};
  Column variance_{};  // Given statistics leave it at 0.
  bool folded_ = false;
};

/// Rows of an input and its output.
template <class Element>
struct NormRows {
  Strided<const Element> x;
  Strided<Element> y;
  std::int64_t rows, width;
};

/// Writes activation(gamma affine(x) + beta), where the table may have taken in gamma and beta already.
template <class Element>
struct NormWriter {
  Activation activation;
  Bounds<float> bounds;  ///< For 8-bit types, in steps from the zero point.
  bool clamps;           ///< Whether the bounds may make a difference.
  std::int32_t zero_point;

  /// Each row is a line, with one gamma and beta for all.
  void planes(const NormRows<Element>& block, const AffineTable& table, const Factors& factors) const {
    if (table.folded()) {
      return write_plain(block, [&table](std::int64_t row) {
        return [affine = table.of(row)](std::int64_t /*i*/, simd::Floats x) { return affine.folded(x); };
      });
    }
    write(block, [&table, gamma = *factors.gamma, beta = *factors.beta](std::int64_t row) {
      const Affine a = table.of(row);
      return [affine = Affine{a.mean, a.scale * gamma, a.shift * gamma + beta}](std::int64_t /*i*/, simd::Floats x) {
        return affine(x);
      };
    });
  }

  /// Each row is a line, along which gamma and beta run.
  void weighted_planes(const NormRows<Element>& block, const AffineTable& table, const Factors& factors) const {
    write(block, [&table, factors](std::int64_t row) {
      return [factors, affine = table.of(row)](std::int64_t i, simd::Floats x) {
        return simd::fma(affine(x), simd::load<float>(factors.gamma + i), simd::load<float>(factors.beta + i));
      };
    });
  }

  /// Each column is a line.
  void pixels(const NormRows<Element>& block, const AffineTable& table) const {
    if (table.folded()) {
      return write_plain(block, [&table](std::int64_t /*row*/) {
        return [&table](std::int64_t i, simd::Floats x) { return table.from(i).folded(x); };
      });
    }
    write(block, [&table](std::int64_t /*row*/) {
      return [&table](std::int64_t i, simd::Floats x) { return table.from(i)(x); };
    });
  }

  /// Each column is a line, and each row has a gamma and a beta.
  void weighted_pixels(const NormRows<Element>& block, const AffineTable& table, const Factors& factors) const {
    write(block, [&table, factors](std::int64_t row) {
      return [&table, gamma = simd::Floats(factors.gamma[row * factors.step]),
              beta = simd::Floats(factors.beta[row * factors.step])](std::int64_t i, simd::Floats x) {
        return simd::fma(table.from(i)(x), gamma, beta);
      };
    });
  }

 private:
  LATHE_INLINE static auto rounded(simd::Floats v) {
    if constexpr (simd::Byte<Element>) {
      return simd::round_to_int(v);
    } else {
      return v;
    }
  }

  /// `map_of(row)(i, x)` is the result for the elements from i on, before the activation.
  template <class MapOf>
  LATHE_KERNEL void write(const NormRows<Element> block, const MapOf map_of) const {
    const simd::Floats lower(bounds.lower);
    const simd::Floats upper(bounds.upper);
    for (std::int64_t row = 0; row < block.rows; ++row) {
      const auto result = [map = map_of(row), x = block.x[row]](std::int64_t i, auto lanes)
                              LATHE_INLINE_BODY { return map(i, simd::load<float>(x + i, lanes)); };
      if constexpr (!simd::Byte<Element>) {
        if (!activation.is_clamp()) {
          write_activated(block.y[row], block.width, result);
          continue;
        }
      }
      const auto clamped = [&](std::int64_t i, auto lanes)
                               LATHE_INLINE_BODY { return rounded(simd::clamp(result(i, lanes), lower, upper)); };
      write_row(block.y[row], block.width, clamped, zero_point);
    }
  }

  /// Without an activation. So little is left to do for a vector that the loop's own instructions count.
  template <class MapOf>
  LATHE_KERNEL void write_plain(const NormRows<Element> block, const MapOf map_of) const {
    constexpr int step = 4 * simd::lanes<float>;
    const std::int32_t offset = zero_point;
    for (std::int64_t row = 0; row < block.rows; ++row) {
      const auto map = map_of(row);
      const auto part = [&](Element* y, const Element* x, std::int64_t first, std::int64_t count) LATHE_INLINE_BODY {
        const auto result = [&](std::int64_t i, auto lanes)
                                LATHE_INLINE_BODY { return rounded(map(first + i, simd::load<float>(x + i, lanes))); };
        write_row(y, count, result, offset);
      };
      const Element* x = block.x[row];
      Element* y = block.y[row];
      std::int64_t i = 0;
      for (; i + 2 * step <= block.width;
           i += 2 * step, x = simd::pinned(x + 2 * step), y = simd::pinned(y + 2 * step)) {
        simd::unroll<2>([&](int k) { part(y + k * step, x + k * step, i + k * step, step); });
      }
      if (i < block.width) part(y, x, i, block.width - i);
    }
  }

  LATHE_INLINE void write_activated(Element* y, std::int64_t count, const auto& result) const {
    constexpr int chunk = 512;
    Buffer<float, chunk> values;
    for (std::int64_t first = 0; first < count; first += chunk) {
      const std::int64_t some = std::min<std::int64_t>(count - first, chunk);
      simd::for_each_vector<float>(
          some, [&](std::int64_t i, auto lanes) { simd::store(values.data() + i, result(first + i, lanes)); });
      activate_row(y + first, values.data(), some, activation);
    }
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
