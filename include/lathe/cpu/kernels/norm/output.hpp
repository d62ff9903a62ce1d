// The second pass of a normalisation of floats: from the lines' affine maps to the output.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/base/activation.hpp"
#include "lathe/cpu/kernels/norm/plan.hpp"
#include "lathe/cpu/kernels/norm/table.hpp"
#include "lathe/simd/min_max.hpp"
#include "lathe/simd/register_barrier.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Writes activation(gamma affine(x) + beta), where the table may have taken in gamma and beta already.
template <class Element>
struct NormWriter {
  using Table = AffineTable;

  Activation activation;
  bool clamps = activation != Activation::none();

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
  /// `map_of(row)(i, x)` is the result for the elements from i on, before the activation.
  template <class MapOf>
  LATHE_KERNEL void write(const NormRows<Element> block, const MapOf map_of) const {
    constexpr int lanes = simd::lanes<float>;
    const float lower = activation.lower();
    const float upper = activation.upper();
    const bool clamping = clamps;
    const auto result_of = [&](std::int64_t row) LATHE_INLINE_BODY {
      return [map = map_of(row), x = block.x[row]](std::int64_t i, auto count)
                 LATHE_INLINE_BODY { return map(i, simd::load<float>(x + i, count)); };
    };
    if (!activation.is_clamp()) {
      for (std::int64_t row = 0; row < block.rows; ++row) write_activated(block.y[row], block.width, result_of(row));
      return;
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
          simd::store_pack(y + i, v);
        }
      }
      simd::for_each_vector<float>(block.width - whole, [&](std::int64_t i, auto count) LATHE_INLINE_BODY {
        for (std::int64_t row = rows.begin; row < rows.end; ++row) {
          Element* const y = block.y[row] + whole + i;
          block.template expect<lanes>(block.x[row] + whole + i, y);
          simd::Floats v = result_of(row)(whole + i, count);
          if (clamping) v = simd::clamp(v, simd::Floats(lower), simd::Floats(upper));
          simd::store(y, v, count);
        }
      });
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
      for (; i + stride <= block.width;
           i += stride, x = simd::register_barrier_arm(x + stride), y = simd::register_barrier_arm(y + stride)) {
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
