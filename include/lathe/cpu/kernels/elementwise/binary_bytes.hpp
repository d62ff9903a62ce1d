// Operations on two rows of contiguous 8-bit values, as a kernel of `map_elements`.
//
// `by_formula` and `by_rule` follow reference/elementwise.hpp, and take any scales. The other kernels give the
// same bytes in far fewer instructions, for the scales that networks have.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <utility>

#include "lathe/cpu/kernels/elementwise/byte_coding.hpp"
#include "lathe/cpu/kernels/elementwise/map.hpp"
#include "lathe/ops/elementwise.hpp"
#include "lathe/simd/blocks.hpp"
#include "lathe/simd/byte_lookup.hpp"
#include "lathe/simd/product_rescale.hpp"
#include "lathe/simd/weighted_sum.hpp"
#include "lathe/simd/widen.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// A template, so that only the units that use it compile it.
template <std::same_as<std::uint8_t> Byte>
class ByteCombiner {
 public:
  ByteCombiner(Elementwise kind, Bounds<std::int32_t> range, Bounds<std::int32_t> clamp, const Quantization& a,
               const Quantization& b, const Quantization& y)
      : kind_(kind), coding_(range, clamp), rule_(kind, a, b, y, clamp) {
    prepare(a, b, y);
    kernel_ = choose_kernel(a == y && b == y);
    if (kernel_ == &ByteCombiner::squared_difference_by_table) tabulate_second();
  }

  /// It names no other operation's kernel, which keeps those out of the program.
  ByteCombiner(OnlyAdd kind, Bounds<std::int32_t> range, Bounds<std::int32_t> clamp, const Quantization& a,
               const Quantization& b, const Quantization& y)
      : kind_(kind), coding_(range, clamp), rule_(kind, a, b, y, clamp) {
    prepare(a, b, y);
    kernel_ = choose_sum();
  }

  void operator()(Byte* y, std::int64_t count, const Byte* a, const Byte* b) const {
    const auto kernel = [this](auto... arguments) { (this->*kernel_)(arguments...); };
    in_whole_steps<simd::vector_bytes>(y, count, kernel, swapped_ ? b : a, swapped_ ? a : b);
  }

 private:
  using Ints = simd::Ints;
  using Shorts = simd::Shorts;
  using Pair = simd::Array<Ints, 2>;
  using Kernel = void (ByteCombiner::*)(Byte*, std::int64_t, const Byte*, const Byte*) const;
  using enum simd::Rescaling;

  LATHE_COMPACT void prepare(const Quantization& a, const Quantization& b, const Quantization& y) {
    first_zero_ = a.zero_point + coding_.offset();
    second_zero_ = b.zero_point + coding_.offset();
    output_zero_ = y.zero_point + coding_.offset();
    // On a common scale, the coarser input comes first: its multiplier is 1/2, so a shift stands in for its rescaling.
    swapped_ = CommonScaleRule::covers(kind_) && rule_.formula_suffices() && a.scale < b.scale;
    if (swapped_) {
      std::swap(by_.a, by_.b);
      std::swap(first_zero_, second_zero_);
    }
    if (kind_ == Elementwise::subtract) (swapped_ ? first_sign_ : second_sign_) = -1;
    if (kind_ == Elementwise::add || kind_ == Elementwise::subtract) estimate_ = estimate();
  }

  Kernel choose_sum() const { return rule_.formula_suffices() ? &ByteCombiner::sum : &ByteCombiner::by_rule; }

  /// `alike` is whether all three quantisations are the same.
  Kernel choose_kernel(bool alike) const {
    const bool shrinks = by_.output.exponent < 0;
    const auto use = [](bool suits, Kernel kernel) { return suits ? kernel : &ByteCombiner::by_formula; };
    switch (kind_) {
      case Elementwise::add:
      case Elementwise::subtract: return choose_sum();
      case Elementwise::multiply: return use(shrinks, &ByteCombiner::product);
      case Elementwise::divide: return use(by_.a.exponent < 0, &ByteCombiner::quotient);
      case Elementwise::squared_difference:
        if (!rule_.formula_suffices()) return &ByteCombiner::by_rule;
        return simd::ByteLookup::quick ? &ByteCombiner::squared_difference_by_table : &ByteCombiner::squared_difference;
      case Elementwise::prelu: return use(shrinks && std::abs(by_.a.exponent) <= 8, &ByteCombiner::prelu);
      default: break;
    }
    return use(alike, &ByteCombiner::extreme);
  }

  // ---- Lanes, in the order of `zip_blocks`

  LATHE_INLINE static Shorts all(std::int32_t value) { return Shorts::broadcast(static_cast<std::int16_t>(value)); }

  LATHE_INLINE static Pair joined(Shorts low, Shorts high) {
    const auto both = simd::zip_blocks(low, high);
    return {simd::cast<std::int32_t>(both[0]), simd::cast<std::int32_t>(both[1])};
  }

  LATHE_INLINE static simd::Array<Shorts, 2> widened(simd::Bytes v) {
    const auto both = simd::zip_blocks(v, simd::Bytes(0));
    return {simd::cast<std::int16_t>(both[0]), simd::cast<std::int16_t>(both[1])};
  }

  /// v 2^16
  LATHE_INLINE static Pair raised(Shorts v) { return joined(all(0), v); }

  LATHE_INLINE static Pair on_both(const auto& operation, const auto&... pairs) {
    return {operation(pairs[0]...), operation(pairs[1]...)};
  }

  template <simd::Rescaling promise>
  LATHE_INLINE static simd::Rescaler<promise> rescaler(Multiplier multiplier) {
    return {Ints(multiplier.mantissa), Ints(multiplier.exponent)};
  }

  /// `operation` takes steps from the inputs' zero points, and gives steps from the output's.
  LATHE_INLINE void on_steps(Byte* y, std::int64_t count, const Byte* a, const Byte* b, const auto& operation) const {
    const ByteCoding coding = coding_;
    const Shorts first_zero = all(first_zero_);
    const Shorts second_zero = all(second_zero_);
    const Shorts output_zero = all(output_zero_);
    for (std::int64_t i = 0; i < count; i += simd::vector_bytes) {
      const auto first = widened(coding.load(a + i));
      const auto second = widened(coding.load(b + i));
      const Pair low = operation(first[0] - first_zero, second[0] - second_zero);
      const Pair high = operation(first[1] - first_zero, second[1] - second_zero);
      coding.store(y + i, simd::narrow_blocks({low[0], low[1], high[0], high[1]}, output_zero));
    }
  }

  /// The same for one vector of bytes and an operation on 32-bit lanes, in a quarter of the code.
  LATHE_INLINE simd::Bytes by_quarters(const Byte* a, const Byte* b, const auto& operation) const {
    simd::Array<Ints, 4> results;
    for (int k = 0; k < 4; ++k) {
      const auto steps = [&](const Byte* x, std::int32_t zero) {
        return (simd::load<std::int32_t>(x + k * simd::lanes<float>) ^ Ints(coding_.offset())) - Ints(zero);
      };
      results[k] = operation(steps(a, first_zero_), steps(b, second_zero_));
    }
    return simd::narrow<Byte>(results, all(output_zero_));
  }

  // ---- Sums

  /// But for its roundings, the formula is linear: (first a + second b + offset) / 2^bits of the stored values, rounded
  /// down, is its result unless the remainder is under `doubt`. That is so for about one element in 5000.
  struct Estimate {
    std::int32_t bits = 1;
    std::int32_t first = 0, second = 0, offset = 0, doubt = 1;
    bool exact = false;  ///< Whether no step but the last rounds. Then doubt means a tie, and those are common.
  };

  LATHE_COMPACT Estimate estimate() const {
    const auto real = [](Multiplier m) { return std::ldexp(static_cast<double>(m.mantissa), m.exponent - 31); };
    // As many bits as leave the weights under 2^22 and the sum under 2^31.
    const int bits = std::min(22 - by_.shift - by_.output.exponent, 21);
    if (bits < 8) return {};
    const double unit = std::ldexp(real(by_.output), bits);
    const double first = std::ldexp(unit * real(by_.a), by_.shift);
    const double second = std::ldexp(unit * real(by_.b), by_.shift);
    const auto a = static_cast<std::int32_t>(std::lround(first));
    const auto b = static_cast<std::int32_t>(std::lround(second));
    const double slip = std::fabs(a - first) + std::fabs(b - second);
    const bool exact = slip == 0 && by_.b.mantissa == 1 << 30 && by_.b.exponent > -16 && by_.output.mantissa == 1 << 30;
    // The roundings of the finer input and the first one of the output each move the result by a unit at most.
    const std::int32_t error = exact ? 0 : static_cast<std::int32_t>(255 * slip + 2 * unit) + 2;
    const std::int32_t zeros = first_sign_ * a * first_zero_ + second_sign_ * b * second_zero_;
    return {bits, first_sign_ * a, second_sign_ * b, (1 << (bits - 1)) + error - zeros, exact ? 1 : 2 * error, exact};
  }

  /// The finer input's rescaling, of its steps times 2^16.
  LATHE_INLINE auto to_common_scale() const {
    // The exponent 0 comes with the factor 1/2 or 0. Both are exact, so twice the input may take half of either.
    const int extra = by_.b.exponent == 0 ? 1 : 0;
    return std::pair(rescaler<shrinking>({by_.b.mantissa, by_.b.exponent - extra}), by_.shift + extra - 16);
  }

  LATHE_KERNEL void sum(Byte* y, std::int64_t count, const Byte* first, const Byte* second) const {
    const ByteCoding coding = coding_;
    const Estimate e = estimate_;
    const auto fine = to_common_scale();
    const auto formula = [rescale_fine = fine.first, to_output = rescaler<shrinking>(by_.output),
                          coarse_weight = Ints(first_sign_ * (1 << (by_.shift - 1))),
                          fine_weight = Ints(1 << (fine.second + 16)), sign = Ints(second_sign_ >> 1)](Ints a, Ints b)
                             LATHE_INLINE_BODY {
                               return to_output(a * coarse_weight + ((rescale_fine(b * fine_weight) ^ sign) - sign));
                             };
    const simd::WeightedSum weighted(e.first, e.second, e.offset);
    const Shorts output_zero = all(output_zero_);
    for (std::int64_t i = 0; i < count; i += simd::vector_bytes) {
      auto sums = weighted(coding.load(first + i), coding.load(second + i));
      const auto remainder = [&](int k) { return sums[k] & Ints((1 << e.bits) - 1); };
      const Ints least = xsimd::min(xsimd::min(remainder(0), remainder(1)), xsimd::min(remainder(2), remainder(3)));
      if (xsimd::any(least < Ints(e.doubt))) [[unlikely]] {
        if (!e.exact) {
          coding.store(y + i, by_quarters(first + i, second + i, formula));
          continue;
        }
        simd::unroll<4>([&](int k) { sums[k] += (sums[k] - Ints(1 << (e.bits - 1))) >> 31; });  // Away from zero.
      }
      simd::unroll<4>([&](int k) { sums[k] = simd::shift_all_right(sums[k], e.bits); });
      coding.store(y + i, simd::narrow_blocks(sums, output_zero));
    }
  }

  LATHE_KERNEL void by_rule(Byte* y, std::int64_t count, const Byte* first, const Byte* second) const {
    const std::int32_t flip = coding_.offset();
    for (std::int64_t i = 0; i < count; ++i) {
      keep_rolled();
      const std::int32_t steps = rule_((first[i] ^ flip) - first_zero_, (second[i] ^ flip) - second_zero_);
      y[i] = static_cast<Byte>((steps + output_zero_) ^ flip);
    }
  }

  LATHE_KERNEL void squared_difference(Byte* y, std::int64_t count, const Byte* first, const Byte* second) const {
    const auto fine = to_common_scale();
    const auto to_output = rescaler<rectified>(by_.output);
    const Ints coarse_shift(16 - (by_.shift - 1));
    const Ints fine_shift(-fine.second);
    const auto square = [&](Ints a, Ints b) LATHE_INLINE_BODY {
      const Ints difference = simd::shift_right(a, coarse_shift) - fine.first(simd::shift_right(b, fine_shift));
      return to_output(difference * difference);
    };
    on_steps(y, count, first, second, [&](Shorts a, Shorts b) { return on_both(square, raised(a), raised(b)); });
  }

  /// The finer input on the common scale, plus the coarser one's zero point there.
  LATHE_COMPACT void tabulate_second() {
    for (std::size_t i = 0; i < 256; ++i) {
      const std::int32_t steps = static_cast<std::int32_t>(i) - second_zero_;
      const std::int32_t value = rescale(steps * (1 << by_.shift), by_.b) + (first_zero_ << (by_.shift - 1));
      second_table_[0][i] = static_cast<Byte>(value);
      second_table_[1][i] = static_cast<Byte>(value >> 8);
    }
  }

  /// Differences on the common scale fit 16 bits.
  LATHE_KERNEL void squared_difference_by_table(Byte* y, std::int64_t count, const Byte* first,
                                                const Byte* second) const {
    const ByteCoding coding = coding_;
    const simd::ByteLookup low(second_table_[0]);
    const simd::ByteLookup high(second_table_[1]);
    const auto to_output = rescaler<rectified>(by_.output);
    const Shorts weight = all(1 << (by_.shift - 1));
    const Shorts output_zero = all(output_zero_);
    for (std::int64_t i = 0; i < count; i += simd::vector_bytes) {
      const auto a = widened(coding.load(first + i));
      const simd::Bytes index = coding.load(second + i);
      const auto b = simd::zip_blocks(low(index), high(index));
      const auto square = [&](int k) LATHE_INLINE_BODY {
        const Shorts difference = a[k] * weight - simd::cast<std::int16_t>(b[k]);
        return on_both(to_output, simd::multiply_blocks(difference, difference));
      };
      const simd::Array<Pair, 2> both{square(0), square(1)};
      coding.store(y + i, simd::narrow_blocks({both[0][0], both[0][1], both[1][0], both[1][1]}, output_zero));
    }
  }

  // ---- Products, whose multipliers were floats

  LATHE_KERNEL void product(Byte* y, std::int64_t count, const Byte* first, const Byte* second) const {
    const simd::ProductRescaler to_output(by_.output.mantissa, by_.output.exponent);
    on_steps(y, count, first, second,
             [&](Shorts a, Shorts b) { return on_both(to_output, simd::multiply_blocks(a, b)); });
  }

  LATHE_KERNEL void prelu(Byte* y, std::int64_t count, const Byte* first, const Byte* second) const {
    using Words = simd::Vec<std::uint32_t>;
    const simd::ProductRescaler below(by_.output.mantissa, by_.output.exponent);
    // A byte times the mantissa's 24 bits fits a lane, and for a positive number both roundings are one sum.
    const Words mantissa(static_cast<std::uint32_t>(by_.a.mantissa) >> 7U);
    const int shift = 22 - by_.a.exponent;
    const Ints rounding((1 << (shift - 1)) + (by_.a.exponent < 0 ? 1 << 21 : 0));
    const auto either = [&](Ints negative, Ints positive) LATHE_INLINE_BODY {
      const Ints above = simd::cast<std::int32_t>((simd::cast<std::uint32_t>(positive) * mantissa) >> 2);
      return below(negative) + simd::shift_right(above + rounding, Ints(shift));
    };
    on_steps(y, count, first, second, [&](Shorts a, Shorts b) {
      return on_both(either, simd::multiply_blocks(simd::min(a, all(0)), b), joined(simd::max(a, all(0)), all(0)));
    });
  }

  // ---- The rest

  /// Of a dividend and of both inputs' steps times 2^16, by way of floats. The divisor is lowered by 8 u, more than the
  /// roundings can take back, so a tie goes away from zero. Any other quotient under 256 is over 16 u from a tie.
  LATHE_INLINE static Ints divide(Ints dividend, Ints a, Ints b) {
    constexpr float factor = (1 - 0x1p-21F) / (1 << (16 - ElementwiseMultipliers::dividend_bits));
    const simd::Floats ratio = simd::divide_in_range(xsimd::to_float(dividend), xsimd::to_float(b) * factor);
    return simd::select(b == Ints(0), a, simd::round_to_int(ratio));
  }

  LATHE_KERNEL void quotient(Byte* y, std::int64_t count, const Byte* first, const Byte* second) const {
    const auto one = [scale = rescaler<shrinking>(by_.a), shift = Ints(by_.shift - 16)](Ints a, Ints b)
                         LATHE_INLINE_BODY { return divide(scale(simd::shift_left(a, shift)), a, b); };
    on_steps(y, count, first, second, [&](Shorts a, Shorts b) { return on_both(one, raised(a), raised(b)); });
  }

  LATHE_KERNEL void extreme(Byte* y, std::int64_t count, const Byte* first, const Byte* second) const {
    const ByteCoding coding = coding_;
    const bool greatest = kind_ == Elementwise::maximum;
    for (std::int64_t i = 0; i < count; i += simd::vector_bytes) {
      const simd::Bytes a = coding.load(first + i);
      const simd::Bytes b = coding.load(second + i);
      coding.store(y + i, greatest ? simd::max(a, b) : simd::min(a, b));
    }
  }

  LATHE_KERNEL void by_formula(Byte* y, std::int64_t count, const Byte* first, const Byte* second) const {
    const auto scale_first = rescaler<any>(by_.a);
    const auto scale_second = rescaler<any>(by_.b);
    const auto to_output = rescaler<any>(by_.output);
    const auto combine = [&, kind = kind_, shift = Ints(by_.shift)](Ints a, Ints b) LATHE_INLINE_BODY {
      const Ints u = scale_first(simd::shift_left(a, shift));
      if (kind == Elementwise::divide) return divide(u, a << 16, b << 16);
      if (kind == Elementwise::multiply || kind == Elementwise::prelu) {
        const Ints scaled = to_output(a * b);
        return kind == Elementwise::multiply ? scaled : simd::select(a < Ints(0), scaled, u);
      }
      const Ints v = scale_second(simd::shift_left(b, shift));
      return kind == Elementwise::minimum ? xsimd::min(u, v) : xsimd::max(u, v);
    };
    for (std::int64_t i = 0; i < count; i += simd::vector_bytes)
      coding_.store(y + i, by_quarters(first + i, second + i, combine));
  }

  Elementwise kind_;
  ByteCoding coding_;
  CommonScaleRule rule_;
  ElementwiseMultipliers by_ = rule_.multipliers();
  std::int32_t first_zero_ = 0, second_zero_ = 0, output_zero_ = 0;
  bool swapped_ = false;
  std::int32_t first_sign_ = 1, second_sign_ = 1;
  Kernel kernel_ = nullptr;
  Estimate estimate_;
  std::array<std::array<Byte, 256>, 2> second_table_{};  // The low bytes, and the high ones.
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
