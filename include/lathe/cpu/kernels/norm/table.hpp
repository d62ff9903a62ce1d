// From the statistics of a normalisation's lines of floats to the affine map of each.
#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/norm/moments.hpp"
#include "lathe/cpu/kernels/norm/weights.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// (x - mean) * scale + shift
struct Affine {
  simd::Floats mean, scale, shift;

  LATHE_INLINE simd::Floats operator()(simd::Floats x) const { return simd::fma(x - mean, scale, shift); }
  LATHE_INLINE simd::Floats folded(simd::Floats x) const { return simd::fma(x, scale, shift); }
};

/// An `Affine` for each line. Each `fill` returns whether floats are enough for all of them.
class AffineTable {
 public:
  /// From the statistics of `terms` values a line.
  LATHE_KERNEL bool fill(const LineSums& from, std::int64_t lines, Statistics statistics, const NormWeights& weights,
                         float terms, const Factors& factors) {
    using simd::Floats;
    const Floats share(1 / static_cast<float>(from.count));
    const bool length = statistics == Statistics::length;
    // By the bits, which order a NaN too. Each term may have lost its square to underflow.
    const simd::Ints least = simd::cast<std::int32_t>(Floats(weights.squares.lower * (length ? terms : 1)));
    const simd::Ints most = simd::cast<std::int32_t>(Floats(weights.squares.upper));
    const Floats epsilon(weights.epsilon);
    const auto bits = [](Floats v) { return simd::cast<std::int32_t>(v) & simd::Ints(0x7fffffff); };
    simd::Ints outside(0);
    for (int i = 0; i < lines; i += simd::lanes<float>) {
      const Floats origin = simd::load<float>(&from.origins[i]);
      const Floats gap = simd::load<float>(&from.sums[i]) * share;
      const Floats variance = xsimd::abs(simd::load<float>(&from.squares[i]) * share - gap * gap);
      Floats mean = origin + gap;
      Floats rest = gap - (mean - origin);
      Floats square = variance + epsilon;
      if (!is_centred(statistics)) {
        const Floats mean_square = simd::fma(mean, mean, variance);
        square =
            length ? simd::cast<float>(xsimd::max(bits(mean_square * terms), bits(epsilon))) : mean_square + epsilon;
        mean = rest = Floats(0);
      }
      outside |= ((bits(square) - least) | (most - bits(square))) & lines_in_use(lines - i);
      const Floats scale = simd::divide(factors.load<float>(factors.gamma, i) * weights.gain, simd::sqrt(square));
      store(i, {mean, scale, factors.load<float>(factors.beta, i) - rest * scale});
      simd::store(&variance_[i], variance);
    }
    folded_ = false;
    return !xsimd::any(outside < simd::Ints(0));
  }

  /// From given statistics.
  bool fill(std::int64_t lines, const NormWeights& weights, const Factors& factors) {
    for (int i = 0; i < lines; i += simd::lanes<float>) {
      const auto load = [&](const float* values) { return factors.load<float>(values + factors.first, i); };
      store(i, {load(weights.mean), load(weights.scale), load(weights.beta)});
    }
    folded_ = false;
    return weights.squares.lower <= weights.squares.upper;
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

}  // namespace lathe::detail::inline LATHE_ISA::cpu
