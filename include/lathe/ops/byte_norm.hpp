// The integer arithmetic that defines the 8-bit normalisations. kernels_cl/norm/normalize_bytes.h does the same.
//
// Bytes are taken as unsigned, and results are steps from the output's zero point. A set's exact sums become a
// `Spread`, that a `Root`, and that with a gamma and a beta a `ByteLine`, which takes a byte to sixteenths of a step.
// Where gamma and beta vary within the set, the line has the layer's largest gamma and no beta, and `weigh` applies
// each one's own.
//
// Those steps need 32 bits, and so suit vectors. A line for which that is too few is steep, and rests on a
// `PreciseSet`.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "lathe/core/soft_float.hpp"
#include "lathe/ops/normalization.hpp"

namespace lathe::detail {

/// What makes a stored value of this type an unsigned byte.
template <class Stored>
inline constexpr std::int32_t unsigned_offset = -std::int32_t{std::numeric_limits<Stored>::min()};

/// Of some bytes and of their squares. It starts out uninitialised.
struct ByteTotals {
  std::int64_t sum, squares;
};

template <class Int>
struct Spread {
  Int mean;             ///< With 22 fractional bits. For an L2 norm, the zero point.
  Int squares, excess;  ///< The sums of d^2 and, in size, of d, where d is a byte less the rounded mean,
  Int exponent;         ///< in units of 2 to this power.
};

/// One over the set's divisor and the output's scale.
template <class Int>
struct Root {
  Int mantissa;
  Int shift;  ///< Less a gamma's exponent, it takes the product of their mantissas to twice a slope.
};

template <class Int>
struct ByteLine {
  Int slope;   ///< With 11 fractional bits.
  Int offset;  ///< The result for the byte 128.
};

/// t = ((byte - origin) step - centre) scale
struct PreciseSet {
  std::int64_t origin;
  SoftFloat step, centre, scale;
};

/// A layer's constants, for sets of some size.
struct ByteNorm {
  /// A beta has six fractional bits. From this size on, it makes its line steep.
  static constexpr std::int32_t steep_beta = 1 << 20;

  SoftFloat epsilon;   ///< In the input's steps, squared.
  SoftFloat per_unit;  ///< The output's steps in a real 1.
  std::int32_t centred = 0, per_term = 0, zero_point = 0;
  std::int32_t largest_gamma = 0;  ///< The bits of a float a little above every gamma and the output's scale.

  // These come from `for_sets_of`.
  std::int64_t count = 0;
  std::int32_t count_bits = 0, count_inverse = 0;  ///< The latter is 2^(30 + count_bits) / count.
  std::int32_t floor = 0, floor_exponent = 0;      ///< What epsilon is to a sum of squares.
  std::array<std::int32_t, 2> gains{};             ///< For an even and an odd exponent under the root.
  std::int32_t gain_shift = 0;
  std::int32_t steep_slope = 0;

  ByteNorm() = default;

  /// `offset` is the type's `unsigned_offset`.
  LATHE_COMPACT ByteNorm(const NormSpec& spec, std::span<const float> gamma, std::int32_t offset)
      : centred(spec.statistics == Statistics::length ? 0 : 1),
        per_term(spec.factors_per_term() ? 1 : 0),
        zero_point(spec.quantization.input.zero_point + offset),
        largest_gamma(std::bit_cast<std::int32_t>(spec.quantization.output.scale)) {
    const SoftFloat input = SoftFloat::real(spec.quantization.input.scale);
    const SoftFloat output = SoftFloat::real(spec.quantization.output.scale);
    epsilon = SoftFloat::real(spec.epsilon) * (input * input * input * input).inverse_root();
    per_unit = (output * output).inverse_root();
    for (const float value : gamma) {
      largest_gamma = std::max(largest_gamma, std::bit_cast<std::int32_t>(value) & 0x7fffffff);
    }
    largest_gamma += 512;
  }

  LATHE_COMPACT ByteNorm for_sets_of(std::int64_t size) const {
    ByteNorm norm = *this;
    const SoftFloat terms = SoftFloat::of(centred != 0 ? size : 1);
    const SoftFloat root = terms.inverse_root();
    const SoftFloat least = terms * epsilon;
    const SoftFloat gain = terms * root * per_unit;
    norm.count = size;
    norm.count_bits = 64 - std::countl_zero(static_cast<std::uint64_t>(size));
    norm.count_inverse = (root * root).fixed(30 + norm.count_bits, 0x7fffffff);
    norm.floor = static_cast<std::int32_t>(least.mantissa >> 31);
    norm.floor_exponent = static_cast<std::int32_t>(least.exponent + 31);
    const auto even = static_cast<std::int32_t>(gain.mantissa >> 31);
    norm.gains = {even, OneLane::high(even, root_of_half)};
    norm.gain_shift = static_cast<std::int32_t>(82 - gain.exponent);
    // No line may pass 2^14 steps before `weigh`, or 2^20 without. A normalised value is at most sqrt(terms).
    const bool bounded = (gain * SoftFloat::decode(largest_gamma)).fixed(0, 1 << 14) < 1 << 14;
    norm.steep_slope = bounded ? unreached_slope : per_term != 0 ? 1 << 17 : 1 << 22;
    return norm;
  }

  /// Whether some set's slope may be steep.
  bool may_be_steep() const { return steep_slope != unreached_slope; }

  // ---- In 32 bits

  Spread<std::int32_t> spread(const ByteTotals& totals) const {
    const std::int32_t mean = mean_of<OneLane>(static_cast<std::int32_t>(totals.sum << (55 - count_bits) >> 32));
    const auto [excess, squares] = about(whole(mean), totals);
    const int exponent = std::max(33 - std::countl_zero(static_cast<std::uint64_t>(squares)), 0);
    return {mean, static_cast<std::int32_t>(squares >> exponent),
            static_cast<std::int32_t>(std::abs(excess) >> exponent), exponent};
  }

  /// From the sum times 2^(23 - count_bits).
  template <class Lanes, class Int>
  Int mean_of(Int sum) const {
    return centred != 0 ? Lanes::high(sum, Int(count_inverse)) : Int(zero_point << 22);
  }

  template <class Int>
  static Int whole(Int mean) {
    return (mean + Int(1 << 21)) >> 22;
  }

  template <class Lanes, class Int>
  Root<Int> root(const Spread<Int>& set) const {
    const Int squares = Lanes::max(set.squares, Int(1));
    const Int raised = Lanes::headroom(squares);
    const Int fraction = Lanes::abs(set.mean - (whole(set.mean) << 22)) << 9;
    const Int exponent = set.exponent - raised;
    const Int top = Lanes::max(exponent, Int(floor_exponent)) + Int(1);
    const auto aligned = [&](Int value, Int from) { return Lanes::right(value, Lanes::min(top - from, Int(31))); };
    const Int own =
        aligned(Lanes::left(squares, raised) - Lanes::high(Lanes::left(set.excess, raised), fraction), exponent);
    const Int least = aligned(Int(floor), Int(floor_exponent));
    const Int square = Lanes::max(centred != 0 ? own + least : Lanes::max(own, least), Int(1));

    const Int more = Lanes::headroom(square);
    const Int power = top - more + Int(31);
    const Int gain = Int(gains[0]) - (Int(gains[0] - gains[1]) & ((power << 31) >> 31));
    const Int constant = (set.squares - Int(1)) >> 31;  // Such a set gets the slope 0, whatever epsilon is.
    return {Lanes::high(inverse_root<Lanes>(Lanes::left(square, more)), gain),
            Int(gain_shift) + (power >> 1) + (constant & Int(1024))};
  }

  /// `gamma` is a float's bits.
  template <class Lanes, class Int>
  ByteLine<Int> line(Int mean, const Root<Int>& root, Int gamma, Int beta) const {
    const Int exponent = Lanes::max((gamma >> 23) & Int(255), Int(1));
    const Int mantissa = ((gamma & Int(0x7fffffff)) - ((exponent - Int(1)) << 23)) << 7;
    const Int shift = root.shift - exponent;
    const Int twice =
        Lanes::right(Lanes::high(mantissa, root.mantissa), Lanes::min(Lanes::max(shift, Int(0)), Int(31)));
    const Int size = Lanes::min(((twice + Int(1)) >> 1) | ((shift >> 31) & Int(steep_slope)), Int(steep_slope));
    const Int slope = (size ^ (gamma >> 31)) - (gamma >> 31);
    return {slope, (beta + (slope << 2) - Lanes::high(slope << 4, mean) + Int(2)) >> 2};
  }

  bool is_steep(std::int32_t slope, std::int32_t beta) const {
    return std::abs(slope) == steep_slope || std::abs(beta) == steep_beta;
  }

  static std::int64_t apply(const ByteLine<std::int32_t>& line, std::int64_t byte) {
    return (((byte - 128) * line.slope + 64) >> 7) + line.offset;
  }

  static std::int64_t weigh(std::int64_t sixteenths, std::int32_t gamma, std::int32_t beta) {
    return ((sixteenths * gamma + (1 << 14)) >> 15) + beta;
  }

  static std::int64_t steps(std::int64_t sixteenths) { return (sixteenths + 8) >> 4; }

  // ---- For steep lines

  LATHE_COMPACT PreciseSet precise(const ByteTotals& totals) const {
    const std::int32_t origin = whole(spread(totals).mean);
    const auto [excess, sum] = about(origin, totals);
    const SoftFloat squares = SoftFloat::of(sum);
    if (centred == 0) {
      return {origin, SoftFloat::of(1), {}, ((squares - epsilon).mantissa < 0 ? epsilon : squares).inverse_root()};
    }
    const SoftFloat terms = SoftFloat::of(count);
    const SoftFloat centre = SoftFloat::of(excess);
    return {origin, terms, centre, (terms * (squares + terms * epsilon) - centre * centre).inverse_root()};
  }

  /// In steps. A product that a double holds comes out exact, so a beta of any size can cancel it.
  LATHE_COMPACT SoftFloat result(const PreciseSet& set, std::int64_t byte, float gamma, float beta) const {
    const SoftFloat t = (SoftFloat::of(byte - set.origin) * set.step - set.centre) * set.scale;
    return ((t * SoftFloat::real(gamma)).shortened() + SoftFloat::real(beta)) * per_unit;
  }

  /// The line through the byte whose result is nearest to 0. What it cuts off saturates either way.
  LATHE_COMPACT ByteLine<std::int32_t> fit(const PreciseSet& set, float gamma, float beta) const {
    const SoftFloat rise = set.step * set.scale * SoftFloat::real(gamma) * per_unit;
    std::int32_t pivot = 0;
    for (std::int32_t bit = 128; bit > 0; bit /= 2) {
      const SoftFloat before = result(set, pivot + bit, gamma, beta) - rise * SoftFloat::of(1, -1);
      if ((before.mantissa ^ rise.mantissa) < 0) pivot += bit;
    }
    const std::int32_t slope = rise.fixed(11, 1 << 21);
    return {slope, (result(set, pivot, gamma, beta).fixed(11, 1 << 20) - (pivot - 128) * slope + 64) >> 7};
  }

 private:
  static constexpr std::int32_t unreached_slope = 1 << 26;

  ByteTotals about(std::int64_t origin, const ByteTotals& totals) const {
    const std::int64_t excess = totals.sum - origin * count;
    return {excess, totals.squares - origin * (totals.sum + excess)};
  }
};

/// A layer's gamma and beta as `line` takes them, or `weigh`; with given statistics, each channel's slope and offset.
struct ByteFactors {
  std::vector<std::int32_t> gamma, beta;

  ByteFactors() = default;

  LATHE_COMPACT ByteFactors(const ByteNorm& norm, const NormLayer& layer)
      : gamma(layer.gamma.size()), beta(layer.gamma.size()) {
    const SoftFloat largest = SoftFloat::decode(norm.largest_gamma);
    const SoftFloat share = (largest * largest).inverse_root();
    for (std::size_t i = 0; i < gamma.size(); ++i) {
      if (layer.spec.statistics == Statistics::given) {
        const SoftFloat square = SoftFloat::real(layer.variance[i]) + SoftFloat::real(layer.spec.epsilon);
        const PreciseSet set{norm.zero_point, SoftFloat::real(layer.spec.quantization.input.scale),
                             SoftFloat::real(layer.mean[i]), square.inverse_root()};
        const auto [slope, offset] = norm.fit(set, layer.gamma[i], layer.beta[i]);
        gamma[i] = slope;
        beta[i] = offset;
      } else {
        gamma[i] = norm.per_term != 0 ? (SoftFloat::real(layer.gamma[i]) * share).fixed(15, 32767)
                                      : std::bit_cast<std::int32_t>(layer.gamma[i]);
        beta[i] =
            (SoftFloat::real(layer.beta[i]) * norm.per_unit).fixed(norm.per_term != 0 ? 4 : 6, ByteNorm::steep_beta);
      }
    }
  }
};

}  // namespace lathe::detail
