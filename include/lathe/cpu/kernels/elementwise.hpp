// Operations on two rows of contiguous elements, as kernels of `map_elements`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "lathe/cpu/kernels/activation.hpp"
#include "lathe/cpu/kernels/byte_coding.hpp"
#include "lathe/cpu/kernels/map.hpp"
#include "lathe/ops/elementwise.hpp"
#include "lathe/simd/rescale.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Element>
class FloatCombiner {
 public:
  FloatCombiner(Elementwise kind, const Activation& activation) : kind_(kind), activation_(activation) {}

  void operator()(Element* y, std::int64_t count, const Element* a, const Element* b) const {
    if (activation_.is_clamp()) return combine(y, count, a, b);
    constexpr int chunk = 512;
    Buffer<float, chunk> results;
    for (std::int64_t i = 0; i < count; i += chunk) {
      const std::int64_t some = std::min<std::int64_t>(count - i, chunk);
      combine(results.data(), some, a + i, b + i);
      activate_row(y + i, results.data(), some, activation_);
    }
  }

 private:
  static constexpr int lanes = simd::lanes<float>;

  template <class Out>
  void combine(Out* y, std::int64_t count, const Element* a, const Element* b) const {
    in_whole_steps<2 * lanes>(y, count, [this](auto... arguments) { this->combine_vectors(arguments...); }, a, b);
  }

  template <class Out>
  LATHE_KERNEL void combine_vectors(Out* y, std::int64_t count, const Element* first, const Element* second) const {
    using simd::Floats;
    const Floats lower(activation_.lower());
    const Floats upper(activation_.upper());
    const auto each = [&](const auto& operation) LATHE_INLINE_BODY {
      for (std::int64_t i = 0; i < count; i += 2 * lanes) {
        simd::unroll<2>([&](int k) {
          const std::int64_t at = i + k * lanes;
          const Floats v = operation(simd::load<float>(first + at), simd::load<float>(second + at));
          simd::store(y + at, simd::clamp(v, lower, upper));
        });
      }
    };
    switch (kind_) {
      case Elementwise::add: return each([](Floats a, Floats b) { return a + b; });
      case Elementwise::subtract: return each([](Floats a, Floats b) { return a - b; });
      case Elementwise::multiply: return each([](Floats a, Floats b) { return a * b; });
      case Elementwise::divide: return each([](Floats a, Floats b) { return simd::divide(a, b); });
      case Elementwise::minimum: return each([](Floats a, Floats b) { return simd::minimum(a, b); });
      case Elementwise::maximum: return each([](Floats a, Floats b) { return simd::maximum(a, b); });
      case Elementwise::squared_difference: return each([](Floats a, Floats b) { return (a - b) * (a - b); });
      case Elementwise::prelu: return each([](Floats a, Floats b) { return xsimd::select(a < Floats(0), a * b, a); });
    }
  }

  Elementwise kind_;
  Activation activation_;
};

/// A template, so that only the units that use it compile it.
template <std::same_as<std::uint8_t> Byte>
class ByteCombiner {
 public:
  ByteCombiner(Elementwise kind, const ByteCoding& coding, const Quantization& a, const Quantization& b,
               const Quantization& y)
      : kind_(kind),
        coding_(coding),
        by_(ElementwiseMultipliers::from(kind, a, b, y)),
        first_zero_(a.zero_point + coding.offset()),
        second_zero_(b.zero_point + coding.offset()),
        output_zero_(y.zero_point + coding.offset()),
        alike_(a == y && b == y),
        swapped_(shares_scale() && a.scale < b.scale) {
    if (swapped_) {
      std::swap(by_.a, by_.b);
      std::swap(first_zero_, second_zero_);
    }
  }

  void operator()(Byte* y, std::int64_t count, const Byte* a, const Byte* b) const {
    const auto kernel = [this](auto... arguments) {
      if (!shares_scale() && kind_ != Elementwise::multiply) return this->others(arguments...);
      if (by_.output.exponent < 0) return this->template arithmetic<shrinking>(arguments...);
      this->template arithmetic<any>(arguments...);
    };
    in_whole_steps<simd::vector_bytes>(y, count, kernel, swapped_ ? b : a, swapped_ ? a : b);
  }

 private:
  using Ints = simd::Ints;
  static constexpr simd::Rescaling any = simd::Rescaling::any;
  static constexpr simd::Rescaling shrinking = simd::Rescaling::shrinking;

  /// These bring both inputs to one scale. The input with the larger scale comes first: its multiplier is 1/2, so a
  /// shift stands in for one rescaling of three.
  bool shares_scale() const {
    return kind_ == Elementwise::add || kind_ == Elementwise::subtract || kind_ == Elementwise::squared_difference;
  }

  template <simd::Rescaling promise>
  LATHE_INLINE static simd::Rescaler<promise> rescaler(Multiplier multiplier) {
    return {Ints(multiplier.mantissa), Ints(multiplier.exponent)};
  }

  /// `operation` takes and gives steps from the zero points.
  LATHE_INLINE void each(Byte* y, std::int64_t count, const Byte* a, const Byte* b, const auto& operation) const {
    const ByteCoding coding = coding_;
    const Ints flip(coding.offset());
    const Ints first_zero(first_zero_);
    const Ints second_zero(second_zero_);
    const simd::Shorts output_zero(static_cast<std::int16_t>(output_zero_));
    for (std::int64_t i = 0; i < count; i += simd::vector_bytes) {
      simd::Array<Ints, 4> v;
      simd::unroll<4>([&](int k) {
        const auto load = [&](const Byte* x) {
          return simd::load<std::int32_t>(x + i + k * simd::lanes<float>) ^ flip;
        };
        v[k] = operation(load(a) - first_zero, load(b) - second_zero);
      });
      coding.store(y + i, simd::narrow<Byte>(v, output_zero));
    }
  }

  template <simd::Rescaling promise>
  LATHE_KERNEL void arithmetic(Byte* y, std::int64_t count, const Byte* first, const Byte* second) const {
    const auto to_output = rescaler<promise>(by_.output);
    if (kind_ == Elementwise::multiply) {
      return each(y, count, first, second, [&](Ints a, Ints b) { return to_output(a * b); });
    }
    // The exponent 0 comes with the factor 1/2 or 0. Both are exact, so twice the input may take half of either.
    const int extra = by_.b.exponent == 0 ? 1 : 0;
    const auto to_common = rescaler<shrinking>({by_.b.mantissa, by_.b.exponent - extra});
    const auto coarse = [shift = Ints(by_.shift - 1)](Ints a) { return simd::shift_left(a, shift); };
    const auto fine = [&, shift = Ints(by_.shift + extra)](Ints b) { return to_common(simd::shift_left(b, shift)); };
    if (kind_ == Elementwise::add) {
      return each(y, count, first, second, [&](Ints a, Ints b) { return to_output(coarse(a) + fine(b)); });
    }
    const Ints sign(swapped_ ? -1 : 1);
    const auto squares = Ints(kind_ == Elementwise::squared_difference ? 1 : 0) != Ints(0);
    each(y, count, first, second, [&](Ints a, Ints b) {
      const Ints difference = coarse(a) - fine(b);
      return to_output(difference * xsimd::select(squares, difference, sign));
    });
  }

  LATHE_KERNEL void others(Byte* y, std::int64_t count, const Byte* first, const Byte* second) const {
    const Ints zero(0);
    if (kind_ == Elementwise::prelu) {
      const Multiplier above = by_.a;
      const Multiplier below = by_.output;
      return each(y, count, first, second, [&](Ints a, Ints b) {
        const auto choose = [negative = a < zero](Ints yes, Ints no) { return xsimd::select(negative, yes, no); };
        const simd::Rescaler<any> to_output(choose(Ints(below.mantissa), Ints(above.mantissa)),
                                            choose(Ints(below.exponent), Ints(above.exponent)));
        return to_output(choose(a * b, a));
      });
    }
    const Ints shift(by_.shift);
    const auto scale_first = rescaler<any>(by_.a);
    if (kind_ == Elementwise::divide) {
      return each(y, count, first, second, [&](Ints a, Ints b) {
        const Ints limit(ElementwiseMultipliers::dividend_limit);
        const Ints dividend = xsimd::min(xsimd::max(scale_first(simd::shift_left(a, shift)), -limit), limit);
        return xsimd::select(b == zero, a << 8, divide_away(dividend, b << ElementwiseMultipliers::dividend_bits));
      });
    }
    const bool greatest = kind_ == Elementwise::maximum;
    if (alike_) {
      const ByteCoding coding = coding_;
      for (std::int64_t i = 0; i < count; i += simd::vector_bytes) {
        const simd::Bytes a = coding.load(first + i);
        const simd::Bytes b = coding.load(second + i);
        coding.store(y + i, greatest ? xsimd::max(a, b) : xsimd::min(a, b));
      }
      return;
    }
    const auto scale_second = rescaler<any>(by_.b);
    const Ints reverse(greatest ? 0 : -1);
    each(y, count, first, second, [&](Ints a, Ints b) {
      return xsimd::max(scale_first(simd::shift_left(a, shift)) ^ reverse,
                        scale_second(simd::shift_left(b, shift)) ^ reverse) ^
             reverse;
    });
  }

  /// By way of floats. With |n| up to 2^21 and an even d, (|n| + 1/2) / |d| is further from any tie than the quotient's
  /// last place, and past those that |n| / |d| is on.
  LATHE_INLINE static Ints divide_away(Ints n, Ints d) {
    const Ints size = simd::round_to_int(simd::divide_in_range(xsimd::to_float(xsimd::abs(n)) + 0.5F,
                                                               xsimd::to_float(xsimd::max(xsimd::abs(d), Ints(1)))));
    const Ints negative = (n ^ d) >> 31;
    return (size ^ negative) - negative;
  }

  Elementwise kind_;
  ByteCoding coding_;
  ElementwiseMultipliers by_;
  std::int32_t first_zero_, second_zero_, output_zero_;
  bool alike_;
  bool swapped_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
