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

/// The same from widened bytes to stored values, in 16 bits. With 3 fractional bits it is within 3/16 of a step.
struct FixedAffine {
  simd::Shorts scale, shift;

  LATHE_INLINE simd::Shorts operator()(simd::Shorts x) const {
    return simd::saturating_add(simd::scale_shorts(x << 7, scale), shift);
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

  /// Makes the lines' `FixedAffine`s, with as many fractional bits as all have room for, if that is at least 3.
  LATHE_KERNEL void fix(std::int64_t lines, std::int32_t zero_point) {
    using simd::Floats;
    constexpr int lanes = simd::lanes<float>;
    const auto terms = [&](int i) {
      const Affine a = from(i);
      return simd::Array<Floats, 2>{a.scale * 256.0F, a(Floats(0)) + static_cast<float>(zero_point)};
    };
    Floats largest(0);
    for (int i = 0; i < lines; i += lanes) {
      const Floats in_use = simd::first_lanes<float>(static_cast<int>(std::min<std::int64_t>(lines - i, lanes)));
      largest = simd::maximum(largest, xsimd::abs(terms(i)[0]) & in_use, xsimd::abs(terms(i)[1]) & in_use);
    }
    const auto fits = [&](int bits) { return xsimd::all(largest < Floats(static_cast<float>(32767 >> bits))); };
    fraction_bits_ = 7;
    while (fraction_bits_ >= least_fraction_bits && !fits(fraction_bits_)) --fraction_bits_;
    for (int i = 0; fixed() && i < lines; i += lanes) {
      const auto put = [&, unit = static_cast<float>(1 << fraction_bits_)](ShortColumn& to, Floats v) {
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

/// Rows of an input and its output.
template <class Element>
struct NormRows {
  Strided<const Element> x;
  Strided<Element> y;
  std::int64_t rows, width;

  /// For `expect_stores`. What follows a short row in memory may not be written for a long time.
  std::int64_t store_lead() const {
    constexpr std::int64_t size = sizeof(Element);
    return y.stride > width && width * size <= 4 * simd::stream_lead ? 2 * y.stride * size : simd::stream_lead;
  }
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
    if constexpr (simd::Byte<Element>) {
      const auto map_of = [&table](std::int64_t row) {
        return [affine = table.fixed_of(row)](std::int64_t /*i*/) { return affine; };
      };
      if (table.fixed()) return write_fixed(block, table.fixed_unit(), map_of);
    } else if (table.folded()) {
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
    if constexpr (simd::Byte<Element>) {
      const auto map_of = [&table](std::int64_t /*row*/) {
        return [&table](std::int64_t i) { return table.fixed_from(i); };
      };
      if (table.fixed()) return write_fixed(block, table.fixed_unit(), map_of);
    } else if (table.folded()) {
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
  /// `map_of(row)(i, x)` is the result for the elements from i on, before the activation.
  template <class MapOf>
  LATHE_KERNEL void write(const NormRows<Element> block, const MapOf map_of) const {
    constexpr int lanes = simd::lanes<float>;
    const float lower = bounds.lower;
    const float upper = bounds.upper;
    const bool clamping = clamps;
    const std::int64_t lead = block.store_lead();
    const simd::Shorts offset(static_cast<std::int16_t>(zero_point));
    for (std::int64_t row = 0; row < block.rows; ++row) {
      Element* const y = block.y[row];
      const auto result = [map = map_of(row), x = block.x[row]](std::int64_t i, auto count)
                              LATHE_INLINE_BODY { return map(i, simd::load<float>(x + i, count)); };
      if constexpr (!simd::Byte<Element>) {
        if (!activation.is_clamp()) {
          write_activated(y, block.width, result);
          continue;
        }
      }
      std::int64_t first = 0;
      for (; first + simd::Pack::lanes <= block.width; first += simd::Pack::lanes) {
        simd::Pack v =
            simd::Pack::of([&](int k) LATHE_INLINE_BODY { return result(first + k * lanes, simd::Whole{}); });
        simd::expect_stores<simd::Pack::lanes * sizeof(Element)>(y + first, lead);
        if (clamping) v = simd::at_most(simd::at_least(v, lower), upper);
        if constexpr (simd::Byte<Element>) {
          const auto steps = [&](int k) LATHE_INLINE_BODY { return simd::round_to_int(v[k]); };
          simd::store_bits(y + first, simd::narrow<Element>({steps(0), steps(1), steps(2), steps(3)}, offset));
        } else {
          simd::store_pack(y + first, v);
        }
      }
      simd::for_each_vector<float>(block.width - first, [&](std::int64_t i, auto count) LATHE_INLINE_BODY {
        const simd::Floats v = simd::clamp(result(first + i, count), simd::Floats(lower), simd::Floats(upper));
        if constexpr (simd::Byte<Element>) {
          simd::store(y + first + i, simd::round_to_int(v) + zero_point, count);
        } else {
          simd::store(y + first + i, v, count);
        }
      });
    }
  }

  /// `map_of(row)(i)` is the `FixedAffine` for the elements from i on.
  template <class MapOf>
  LATHE_KERNEL void write_fixed(const NormRows<Element> block, const simd::Shorts unit, const MapOf map_of) const {
    using Values = simd::Vec<Element>;
    constexpr int half = simd::lanes<std::int16_t>;
    const bool clamping = clamps;
    const Values lower(static_cast<Element>(static_cast<int>(bounds.lower) + zero_point));
    const Values upper(static_cast<Element>(static_cast<int>(bounds.upper) + zero_point));
    for (std::int64_t row = 0; row < block.rows; ++row) {
      const auto result = [&, map = map_of(row)](const Element* x, std::int64_t i) LATHE_INLINE_BODY {
        const auto part = [&](int k) LATHE_INLINE_BODY {
          return simd::scale_shorts(map(i + k)(simd::load<std::int16_t>(x + k)), unit);
        };
        const Values v = simd::saturate_shorts<Element>(part(0), part(half));
        return clamping ? xsimd::min(xsimd::max(v, lower), upper) : v;
      };
      const Element* const x = block.x[row];
      Element* const y = block.y[row];
      if (block.width < 2 * half) {
        const auto padded = simd::to_array(simd::load<Element>(x, static_cast<int>(block.width)));
        simd::store(y, result(&padded[0], 0), static_cast<int>(block.width));
        continue;
      }
      // The last vector ends with the row. It is read first, as the row may be written in place.
      const std::int64_t last = block.width - 2 * half;
      const Values end = result(x + last, last);
      for (std::int64_t i = 0; i < last; i += 2 * half) {
        simd::expect_stores(y + i);
        simd::store_bits(y + i, result(x + i, i));
      }
      simd::store_bits(y + last, end);
    }
  }

  /// Without an activation. So little is left to do for a vector that the loop's own instructions count.
  template <class MapOf>
  LATHE_KERNEL void write_plain(const NormRows<Element> block, const MapOf map_of) const {
    constexpr int step = 4 * simd::lanes<float>;
    constexpr int stride = std::max(2 * step, 64);
    for (std::int64_t row = 0; row < block.rows; ++row) {
      const auto map = map_of(row);
      const auto part = [&](Element* y, const Element* x, std::int64_t first, std::int64_t count) LATHE_INLINE_BODY {
        const auto result = [&](std::int64_t i, auto lanes)
                                LATHE_INLINE_BODY { return map(first + i, simd::load<float>(x + i, lanes)); };
        simd::expect_stores<step * sizeof(Element)>(y);
        write_row(y, count, result);
      };
      const Element* x = block.x[row];
      Element* y = block.y[row];
      std::int64_t i = 0;
      for (; i + stride <= block.width; i += stride, x = simd::pinned(x + stride), y = simd::pinned(y + stride)) {
        simd::unroll<stride / step>([&](int k) { part(y + k * step, x + k * step, i + k * step, step); });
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
