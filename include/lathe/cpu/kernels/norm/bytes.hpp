// The second pass of an 8-bit normalisation: ops/byte_norm.hpp in vectors.
#pragma once

#include <cstdint>
#include <limits>

#include "lathe/cpu/kernels/norm/plan.hpp"
#include "lathe/cpu/kernels/norm/weights.hpp"
#include "lathe/simd/min_max.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// As `OneLane`.
struct AllLanes {
  using Int = simd::Ints;

  LATHE_INLINE static Int high(Int a, Int b) { return simd::multiply_high(a, b); }
  LATHE_INLINE static Int left(Int a, Int bits) { return simd::shift_left(a, bits); }
  LATHE_INLINE static Int right(Int a, Int bits) { return simd::shift_right(a, bits); }
  LATHE_INLINE static Int min(Int a, Int b) { return xsimd::min(a, b); }
  LATHE_INLINE static Int max(Int a, Int b) { return xsimd::max(a, b); }
  LATHE_INLINE static Int abs(Int a) { return xsimd::abs(a); }
  /// Without its second bit, a number cannot round up to a power of two.
  LATHE_INLINE static Int headroom(Int a) {
    return Int(157) - (simd::cast<std::int32_t>(xsimd::to_float(a & ~(a >> 1))) >> 23);
  }
};

/// A `ByteLine` for each line.
class ByteLines {
 public:
  /// From one block's sums of stored values, which `offset` makes unsigned. Returns whether no line is steep.
  LATHE_KERNEL bool fill(const LineSums& from, std::int32_t offset, std::int64_t lines, const ByteNorm& norm,
                         const ByteWeights& weights, const Factors& factors) {
    const Ints count(static_cast<std::int32_t>(from.count));
    for (int i = 0; i < lines; i += lanes) {
      const Ints sum = simd::load<std::int32_t>(&from.sums[i]);
      const Ints mean = norm.mean_of<AllLanes>(simd::shift_left(sum + count * offset, Ints(23 - norm.count_bits)));
      const Ints origin = ByteNorm::whole(mean) - offset;
      const Ints excess = sum - origin * count;
      store(i,
            {mean, simd::load<std::int32_t>(&from.squares[i]) - origin * (sum + excess), xsimd::abs(excess), Ints(0)});
    }
    return find_lines(lines, norm, weights, factors);
  }

  /// Each of `groups` serves `group` neighbouring lines. Returns whether each has a `ByteLine`.
  bool fill(const ExactMoments* groups, std::int64_t group, std::int64_t lines, const ByteNorm& norm,
            const ByteWeights& weights, const Factors& factors) {
    for (std::int64_t first = 0; first < lines; first += group) {
      const auto [mean, squares, excess, exponent] = norm.spread(groups[first / group]);
      for (std::int64_t i = first; i < std::min(first + group, lines); i += lanes) {
        store(static_cast<int>(i), {Ints(mean), Ints(squares), Ints(excess), Ints(exponent)});
      }
    }
    if (find_lines(lines, norm, weights, factors)) return true;
    if (norm.per_term != 0) return false;
    for (int i = 0; i < lines; ++i) {
      const std::int64_t k = i * factors.step;
      if (!norm.is_steep(slopes_[i], weights.factors.shifts[factors.first + k])) continue;
      const auto [slope, offset] = norm.fit(norm.precise(groups[i / group]), factors.gamma[k], factors.beta[k]);
      slopes_[i] = slope;
      offsets_[i] = offset;
    }
    return true;
  }

  /// From given statistics.
  void fill(std::int64_t lines, const ByteWeights& weights, const Factors& factors) {
    for (int i = 0; i < lines; i += lanes) {
      simd::store(&slopes_[i], factors.load(weights.factors.scales + factors.first, i));
      simd::store(&offsets_[i], factors.load(weights.factors.shifts + factors.first, i));
    }
  }

  /// For rows of several pixels. `times` is a power of two.
  void repeat(std::int64_t lines, std::int64_t times) {
    for (std::int64_t done = lines; done < lines * times; done *= 2) {
      for (std::int32_t* const values : {slopes_.data(), offsets_.data()}) copy_row(values + done, values, done);
    }
  }

  /// Makes `shorts`, if 16 bits give the same results. A sum may saturate, unless a gamma could bring it back.
  LATHE_KERNEL void shorten(std::int64_t lines, bool per_term, const ByteWeights& weights, std::int32_t zero_point) {
    Ints largest(0);
    for (int i = 0; i < lines; i += lanes) {
      const auto put = [i](ShortColumn& to, Ints v) {
        const simd::Shorts halves = simd::cast<std::int16_t>(v);
        simd::store_bits(&to[i], simd::unzip(halves, halves)[0]);
        return xsimd::abs(v);
      };
      const Ints slope = put(short_slopes_, simd::load<std::int32_t>(&slopes_[i]));
      const Ints offset =
          put(short_offsets_, simd::load<std::int32_t>(&offsets_[i]) + (per_term ? 0 : 16 * zero_point));
      largest |= (per_term ? slope + offset : slope | offset) & lines_in_use(lines - i);
    }
    is_short_ = xsimd::all(largest < Ints(32768)) && (!per_term || weights.shorts.scales != nullptr);
  }

  bool is_short() const { return is_short_; }
  Coefficients<std::int16_t> shorts() const { return {short_slopes_.values, short_offsets_.values}; }
  Coefficients<std::int32_t> ints() const { return {slopes_.values, offsets_.values}; }

 private:
  using Ints = simd::Ints;
  static constexpr int lanes = simd::lanes<std::int32_t>;
  using Column = Buffer<std::int32_t, LineSums::most_lines + lanes>;
  using ShortColumn = Buffer<std::int16_t, LineSums::most_lines + simd::vector_bytes>;

  LATHE_INLINE void store(int line, const Spread<Ints>& spread) {
    simd::store(&spreads_.mean[line], spread.mean);
    simd::store(&spreads_.squares[line], spread.squares);
    simd::store(&spreads_.excess[line], spread.excess);
    simd::store(&spreads_.exponent[line], spread.exponent);
  }

  /// Returns whether none is steep.
  LATHE_KERNEL bool find_lines(std::int64_t lines, const ByteNorm& norm, const ByteWeights& weights,
                               const Factors& factors) {
    Ints steep(0);
    for (int i = 0; i < lines; i += lanes) {
      const auto load = [i](const Column& values) { return simd::load<std::int32_t>(&values[i]); };
      const Spread<Ints> spread{load(spreads_.mean), load(spreads_.squares), load(spreads_.excess),
                                load(spreads_.exponent)};
      const bool own = norm.per_term == 0;
      const Ints gamma = own ? factors.load(weights.factors.scales + factors.first, i) : Ints(norm.largest_gamma);
      const Ints beta = own ? factors.load(weights.factors.shifts + factors.first, i) : Ints(0);
      const auto [slope, offset] = norm.line<AllLanes>(spread.mean, norm.root<AllLanes>(spread), gamma, beta);
      simd::store(&slopes_[i], slope);
      simd::store(&offsets_[i], offset);
      // Both limits are powers of two, and nothing exceeds them.
      steep |= ((xsimd::abs(slope) & Ints(norm.steep_slope)) | (xsimd::abs(beta) & Ints(ByteNorm::steep_beta))) &
               lines_in_use(lines - i);
    }
    return xsimd::all(steep == Ints(0));
  }

  Spread<Column> spreads_{};
  Column slopes_{}, offsets_{};
  ShortColumn short_slopes_{}, short_offsets_{};
  bool is_short_ = false;
};

/// As `NormWriter`.
template <class Element>
struct ByteNormWriter {
  using Table = ByteLines;

  ByteNorm norm;
  ByteWeights weights;
  Bounds<std::int32_t> bounds;
  std::int32_t zero_point;

  void planes(const NormRows<Element>& block, const ByteLines& table, const Factors& factors) const {
    norm.per_term != 0 ? write<by_row, by_row>(block, table, factors) : write<by_row, absent>(block, table, factors);
  }

  void weighted_planes(const NormRows<Element>& block, const ByteLines& table, const Factors& factors) const {
    write<by_row, by_column>(block, table, factors);
  }

  void pixels(const NormRows<Element>& block, const ByteLines& table) const {
    write<by_column, absent>(block, table, Factors::none());
  }

  void weighted_pixels(const NormRows<Element>& block, const ByteLines& table, const Factors& factors) const {
    write<by_column, by_row>(block, table, factors);
  }

 private:
  /// How the lines, or the factors of `weigh`, change within a block.
  enum Change : std::uint8_t { absent, by_row, by_column };

  /// A function of i, which gives the scale and the shift of one row's elements from i on.
  template <Change change, class Lane>
  LATHE_INLINE static auto along_row(Coefficients<Lane> all, std::int64_t first, std::int64_t row) {
    using Pair = simd::Array<simd::Vec<Lane>, 2>;
    if constexpr (change == by_column) {
      return [scales = all.scales + first, shifts = all.shifts + first](std::int64_t i)
                 LATHE_INLINE_BODY { return Pair{simd::load<Lane>(scales + i), simd::load<Lane>(shifts + i)}; };
    } else if constexpr (change == by_row) {
      return [pair = Pair{simd::Vec<Lane>(all.scales[first + row]), simd::Vec<Lane>(all.shifts[first + row])}](
                 std::int64_t /*i*/) LATHE_INLINE_BODY { return pair; };
    } else {
      return nullptr;
    }
  }

  bool clamps() const {
    return bounds.lower > std::numeric_limits<Element>::min() || bounds.upper < std::numeric_limits<Element>::max();
  }

  template <Change lines, Change weighing>
  void write(const NormRows<Element>& block, const ByteLines& table, const Factors& factors) const {
    if (table.is_short()) return write_shorts<lines, weighing>(block, table.shorts(), factors.first, factors.step);
    write_ints<lines, weighing>(block, table.ints(), factors.first, factors.step);
  }

  template <Change lines, Change weighing>
  LATHE_KERNEL void write_shorts(const NormRows<Element> block, const Coefficients<std::int16_t> table,
                                 std::int64_t first, std::int64_t step) const {
    using Values = simd::Vec<Element>;
    constexpr int half = simd::lanes<std::int16_t>;
    const bool clamping = clamps();
    const Values lower(static_cast<Element>(bounds.lower));
    const Values upper(static_cast<Element>(bounds.upper));
    const Values middle(static_cast<Element>(128 - unsigned_offset<Element>));
    const Coefficients<std::int16_t> factors = weights.shorts;
    const auto affine = [](simd::Shorts x, const simd::Array<simd::Shorts, 2>& by)
                            LATHE_INLINE_BODY { return simd::saturating_add(simd::scale_shorts(x, by[0]), by[1]); };
    for (std::int64_t row = 0; row < block.rows; ++row) {
      const auto line = along_row<lines>(table, 0, row);
      [[maybe_unused]] const auto weight = along_row<weighing>(factors, first, row * step);
      const auto result = [&](const Element* x, std::int64_t i) LATHE_INLINE_BODY {
        const auto raised = simd::raise_bytes(simd::cast<std::int8_t>(simd::load<Element>(x) ^ middle));
        const auto part = [&](int k) LATHE_INLINE_BODY {
          simd::Shorts v = affine(raised[k], line(i + k * half));
          if constexpr (weighing != absent) v = affine(v, weight(i + k * half));
          return simd::scale_shorts(v, simd::Shorts(std::int16_t{1 << 11}));
        };
        const Values v = simd::saturate_shorts<Element>(part(0), part(1));
        return clamping ? simd::min(simd::max(v, lower), upper) : v;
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
        block.template expect<simd::vector_bytes>(x + i, y + i);
        simd::store_bits(y + i, result(x + i, i));
      }
      block.template expect<simd::vector_bytes>(x + last, y + last);
      simd::store_bits(y + last, end);
    }
  }

  /// A product may wrap, but the sum that it goes into does not.
  template <Change lines, Change weighing>
  LATHE_KERNEL void write_ints(const NormRows<Element> block, const Coefficients<std::int32_t> table,
                               std::int64_t first, std::int64_t step) const {
    using simd::Ints;
    const bool clamping = clamps();
    const Ints lower(bounds.lower - zero_point);
    const Ints upper(bounds.upper - zero_point);
    const Coefficients<std::int32_t> factors = weights.factors;
    for (std::int64_t row = 0; row < block.rows; ++row) {
      const auto line = along_row<lines>(table, 0, row);
      [[maybe_unused]] const auto weight = along_row<weighing>(factors, first, row * step);
      const auto result = [&, x = block.x[row]](std::int64_t i, auto count) LATHE_INLINE_BODY {
        const Ints centred = simd::load<std::int32_t>(x + i, count) + (unsigned_offset<Element> - 128);
        Ints v = centred * line(i)[0] + ((line(i)[1] << 7) + (weighing == absent ? 64 + 1024 : 64));
        if constexpr (weighing == absent) {
          v = v >> 11;
        } else {
          // In two parts, as the product has 35 bits.
          const Ints gamma = weight(i)[0];
          v = (v >> 11) * gamma + (((((v >> 7) & Ints(15)) * gamma) + (1 << 14)) >> 4);
          v = ((v >> 11) + (weight(i)[1] + 8)) >> 4;
        }
        return clamping ? xsimd::min(xsimd::max(v, lower), upper) : v;
      };
      write_row(block.y[row], block.width, result, zero_point);
    }
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
