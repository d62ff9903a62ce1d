// From the statistics of a normalisation's lines to the affine map of each.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "lathe/cpu/kernels/moments.hpp"
#include "lathe/cpu/kernels/norm_weights.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Gamma and beta from some place on. A vector may overhang their end.
struct Factors {
  const float* gamma;
  const float* beta;
  std::int64_t step;       ///< 1, or 0 if they stay the same.
  std::int64_t first = 0;  ///< That place.

  Factors operator+(std::int64_t offset) const { return {gamma + offset, beta + offset, step, first + offset}; }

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

/// The same in 16 bits, on the result of `raise_bytes` or of another of these. It errs by 3/2 of its last place at
/// most.
struct FixedAffine {
  simd::Shorts scale, shift;

  LATHE_INLINE simd::Shorts operator()(simd::Shorts x) const {
    return simd::saturating_add(simd::scale_shorts(x, scale), shift);
  }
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
        square = simd::fma(square, Floats(0), square);  // An infinity makes all of its line NaN.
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
  /// line: the terms must be within 16 deviations of the output, so a constant line still gives beta.
  LATHE_KERNEL void fold(std::int64_t lines) {
    using simd::Floats;
    for (int i = 0; i < lines; i += simd::lanes<float>) {
      const Affine a = from(i);
      const Floats size = xsimd::abs(a.mean * a.scale) + xsimd::abs(a.shift);
      const Floats limit = simd::load<float>(&variance_[i]) * a.scale * a.scale * 256.0F;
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

  /// Makes the lines' `FixedAffine`s, for bytes that are taken as steps from `centre`. They give the output, with as
  /// many fractional bits as all have room for if that is at least 3, or else what `then` takes.
  LATHE_KERNEL void fix(std::int64_t lines, float centre, std::int32_t zero_point, const FixedFactors* then) {
    using simd::Floats;
    constexpr int lanes = simd::lanes<float>;
    const auto terms = [&, offset = then == nullptr ? static_cast<float>(zero_point) : 0](int i) {
      const Affine a = from(i);
      return simd::Array<Floats, 2>{a.scale * 128.0F, a(Floats(centre)) + offset};
    };
    Floats largest(0);
    for (int i = 0; i < lines; i += lanes) {
      const Floats in_use = simd::first_lanes<float>(static_cast<int>(std::min<std::int64_t>(lines - i, lanes)));
      largest = simd::maximum(largest, xsimd::abs(terms(i)[0]) & in_use, xsimd::abs(terms(i)[1]) & in_use);
    }
    const auto under = [&](float limit) { return xsimd::all(largest < Floats(limit)); };
    if (then == nullptr) {
      fraction_bits_ = 7;
      while (fixed() && !under(static_cast<float>(32767 >> fraction_bits_))) --fraction_bits_;
    } else {
      // Their sum must not saturate, as a small gamma would bring it back into range.
      fraction_bits_ = then->scales != nullptr && under(16383 / then->gain) ? FixedFactors::fraction_bits : 0;
    }
    const float unit = then == nullptr ? static_cast<float>(1 << fraction_bits_) : then->gain;
    for (int i = 0; fixed() && i < lines; i += lanes) {
      const auto put = [&](ShortColumn& to, Floats v) {
        const simd::Shorts halves = simd::cast<std::int16_t>(simd::round_to_int(v * unit));
        simd::store_bits(&to[i], simd::unzip(halves, halves)[0]);
      };
      put(fixed_scale_, terms(i)[0]);
      put(fixed_shift_, terms(i)[1]);
    }
  }

  bool fixed() const { return fraction_bits_ >= least_fraction_bits; }

  /// What takes the fractional bits off a `FixedAffine`'s result.
  simd::Shorts fixed_unit() const {
    return simd::Shorts::broadcast(static_cast<std::int16_t>(1 << (15 - fraction_bits_)));
  }

  LATHE_INLINE FixedAffine fixed_of(std::int64_t line) const {
    return {simd::Shorts(fixed_scale_.values[line]), simd::Shorts(fixed_shift_.values[line])};
  }

  LATHE_INLINE FixedAffine fixed_from(std::int64_t line) const {
    return {simd::load<std::int16_t>(fixed_scale_.values + line), simd::load<std::int16_t>(fixed_shift_.values + line)};
  }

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
  using ShortColumn = Buffer<std::int16_t, LineSums::most_lines + simd::vector_bytes>;
  static constexpr int least_fraction_bits = 3;

  LATHE_INLINE void store(int line, const Affine& affine) {
    simd::store(&mean_[line], affine.mean);
    simd::store(&scale_[line], affine.scale);
    simd::store(&shift_[line], affine.shift);
  }

  Column mean_{}, scale_{}, shift_{};
  Column variance_{};  // Given statistics leave it at 0.
  bool folded_ = false;
  ShortColumn fixed_scale_{}, fixed_shift_{};
  int fraction_bits_ = 0;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
