// The second pass of a normalisation: from the lines' affine maps to the output.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "lathe/cpu/kernels/activation.hpp"
#include "lathe/cpu/kernels/norm_table.hpp"
#include "lathe/simd/min_max.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Rows of an input and its output.
template <class Element>
struct NormRows {
  Strided<const Element> x;
  Strided<Element> y;
  std::int64_t rows, width;
  std::int64_t x_lead = lead(x.stride), y_lead = lead(y.stride);  ///< In bytes.

  /// Asks for what follows so many elements.
  template <int count>
  LATHE_INLINE void expect(const Element* from, const Element* to) const {
    simd::expect_loads<count * sizeof(Element)>(from, x_lead);
    simd::expect_stores<count * sizeof(Element)>(to, y_lead);
  }

  /// What follows a short row in memory may not be needed for a long time, so it is the same part of a later row.
  std::int64_t lead(std::int64_t stride) const {
    constexpr std::int64_t size = sizeof(Element);
    if (stride <= width || width * size > 2 * simd::stream_lead) return simd::stream_lead;
    return later_rows<Element>(stride, width);
  }
};

/// Writes activation(gamma affine(x) + beta), where the table may have taken in gamma and beta already.
template <class Element>
struct NormWriter {
  /// The stored value in the middle of an 8-bit type's range.
  static constexpr std::uint8_t centre = std::is_same_v<Element, std::uint8_t> ? 128 : 0;

  Activation activation;
  Bounds<float> bounds;  ///< For 8-bit types, in steps from the zero point.
  bool clamps;           ///< Whether the bounds may make a difference.
  std::int32_t zero_point;
  FixedFactors fixed_factors;

  /// Each row is a line, with one gamma and beta for all.
  void planes(const NormRows<Element>& block, const AffineTable& table, const Factors& factors) const {
    if constexpr (simd::Byte<Element>) {
      const auto map_of = [&table](std::int64_t row) {
        return [affine = table.fixed_of(row)](std::int64_t /*i*/, simd::Shorts x) { return affine(x); };
      };
      if (table.fixed() && fixed_factors.scales == nullptr) return write_fixed(block, table.fixed_unit(), map_of);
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
    if constexpr (simd::Byte<Element>) {
      const auto map_of = [&](std::int64_t row) {
        return [affine = table.fixed_of(row), scales = fixed_factors.scales + factors.first,
                shifts = fixed_factors.shifts + factors.first](std::int64_t i, simd::Shorts x) {
          return FixedAffine{simd::load<std::int16_t>(scales + i), simd::load<std::int16_t>(shifts + i)}(affine(x));
        };
      };
      if (table.fixed()) return write_fixed(block, table.fixed_unit(), map_of);
    }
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
        return [&table](std::int64_t i, simd::Shorts x) { return table.fixed_from(i)(x); };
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
    if constexpr (simd::Byte<Element>) {
      const auto map_of = [&](std::int64_t row) {
        const std::int64_t at = factors.first + row * factors.step;
        const FixedAffine then{simd::Shorts(fixed_factors.scales[at]), simd::Shorts(fixed_factors.shifts[at])};
        return [&table, then](std::int64_t i, simd::Shorts x) { return then(table.fixed_from(i)(x)); };
      };
      if (table.fixed()) return write_fixed(block, table.fixed_unit(), map_of);
    }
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
    const simd::Shorts offset(static_cast<std::int16_t>(zero_point));
    const auto result_of = [&](std::int64_t row) LATHE_INLINE_BODY {
      return [map = map_of(row), x = block.x[row]](std::int64_t i, auto count)
                 LATHE_INLINE_BODY { return map(i, simd::load<float>(x + i, count)); };
    };
    if constexpr (!simd::Byte<Element>) {
      if (!activation.is_clamp()) {
        for (std::int64_t row = 0; row < block.rows; ++row) write_activated(block.y[row], block.width, result_of(row));
        return;
      }
    }
    // The ends of some rows go together, so that a short row does not pay for setting up two loops.
    const std::int64_t whole = block.width - block.width % simd::Pack::lanes;
    for (Range rows; rows.end < block.rows;) {
      rows = {rows.end, std::min(rows.end + 8, block.rows)};
      for (std::int64_t row = rows.begin; row < rows.end; ++row) {
        Element* const y = block.y[row];
        const auto result = result_of(row);
        for (std::int64_t i = 0; i < whole; i += simd::Pack::lanes) {
          simd::Pack v = simd::Pack::of([&](int k) LATHE_INLINE_BODY { return result(i + k * lanes, simd::Whole{}); });
          block.template expect<simd::Pack::lanes>(block.x[row] + i, y + i);
          if (clamping) v = simd::at_most(simd::at_least(v, lower), upper);
          if constexpr (simd::Byte<Element>) {
            const auto steps = [&](int k) LATHE_INLINE_BODY { return simd::round_to_int(v[k]); };
            simd::store_bits(y + i, simd::narrow<Element>({steps(0), steps(1), steps(2), steps(3)}, offset));
          } else {
            simd::store_pack(y + i, v);
          }
        }
      }
      simd::for_each_vector<float>(block.width - whole, [&](std::int64_t i, auto count) LATHE_INLINE_BODY {
        for (std::int64_t row = rows.begin; row < rows.end; ++row) {
          Element* const y = block.y[row] + whole + i;
          block.template expect<lanes>(block.x[row] + whole + i, y);
          simd::Floats v = result_of(row)(whole + i, count);
          if (clamping) v = simd::clamp(v, simd::Floats(lower), simd::Floats(upper));
          if constexpr (simd::Byte<Element>) {
            simd::store(y, simd::round_to_int(v) + zero_point, count);
          } else {
            simd::store(y, v, count);
          }
        }
      });
    }
  }

  /// The same in fixed point, from the result of `raise_bytes`.
  template <class MapOf>
  LATHE_KERNEL void write_fixed(const NormRows<Element> block, const simd::Shorts unit, const MapOf map_of) const {
    using Values = simd::Vec<Element>;
    constexpr int half = simd::lanes<std::int16_t>;
    const bool clamping = clamps;
    const Values lower(static_cast<Element>(static_cast<int>(bounds.lower) + zero_point));
    const Values upper(static_cast<Element>(static_cast<int>(bounds.upper) + zero_point));
    for (std::int64_t row = 0; row < block.rows; ++row) {
      const auto result = [&, map = map_of(row)](const Element* x, std::int64_t i) LATHE_INLINE_BODY {
        const auto raised = simd::raise_bytes(simd::cast<std::int8_t>(simd::load<Element>(x) ^ Values(centre)));
        const auto part = [&](int k)
                              LATHE_INLINE_BODY { return simd::scale_shorts(map(i + k * half, raised[k]), unit); };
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
        block.template expect<step>(x, y);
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
