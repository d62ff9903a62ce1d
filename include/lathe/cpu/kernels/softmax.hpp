#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "lathe/cpu/kernels/lines.hpp"
#include "lathe/ops/softmax.hpp"
#include "lathe/simd/exp.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// The sum of `term(i)` for i in [0, count): 16 terms at a time, and those as a binary tree.
template <class Term>
LATHE_INLINE simd::Floats tree_sum(std::int64_t count, const Term& term) {
  simd::Array<simd::Floats, 44> pending;
  int depth = 0;
  for (std::int64_t first = 0; first < count; first += 16) {
    simd::Floats sum(0);
    for (std::int64_t i = first; i < std::min(first + 16, count); ++i) sum += term(i);
    for (int merges = std::countr_one(static_cast<std::uint64_t>(first / 16)); merges > 0; --merges) {
      sum += pending[--depth];
    }
    pending[depth++] = sum;
  }
  simd::Floats total(0);
  while (depth > 0) total += pending[--depth];
  return total;
}

/// 8-bit lines take the float path too. It is within 2^-16 of the integer formula's quotient, and so settles the
/// rounding of all but about one line in a hundred; those few are left to the formula itself.
template <class Element>
class SoftmaxKernel {
 public:
  using Bundle = LineBundle<Element, Element>;

  SoftmaxKernel(const SoftmaxSpec& spec, const Quantization& input, const Quantization& output)
      : log_(spec.log), beta_(spec.beta), output_(output) {
    const double scale = quantized ? static_cast<double>(input.scale) : 1;
    const double factor = std::numbers::log2e * static_cast<double>(spec.beta) * scale;
    factor_ = static_cast<float>(std::min(factor, static_cast<double>(std::numeric_limits<float>::max())));
    if constexpr (quantized) {
      table_ = softmax_table(spec.beta, input);
      log_steps_ = LogSoftmaxSteps::from(spec.beta, input, output);
    }
  }

  LATHE_KERNEL void operator()(const Bundle bundle) const {
    using simd::Floats;
    const auto larger = [](Floats a, Floats b) { return simd::maximum(a, b); };
    Floats top(std::numeric_limits<float>::lowest());
    for (std::int64_t i = 0; i < bundle.steps; ++i) top = larger(top, bundle.load(i, top));
    top = bundle.spread(top, larger);

    // Terms are kept as far as there is room, and the rest are computed again.
    constexpr int room = 16384 / simd::vector_bytes;
    simd::Array<Floats, room> kept;
    const Floats factor(factor_);
    const auto compute = [&](std::int64_t i) { return simd::exp2((bundle.load(i, top) - top) * factor); };
    const auto term = [&](std::int64_t i) { return i < room ? kept[static_cast<int>(i)] : compute(i); };
    const Floats sums = tree_sum(bundle.steps, [&](std::int64_t i) {
      const Floats v = compute(i);
      if (i < room) kept[static_cast<int>(i)] = v;
      return i + 1 < bundle.steps ? v : xsimd::select(Bundle::in_use(bundle.last_width), v, Floats(0));
    });
    const Floats total = bundle.spread(sums, [](Floats a, Floats b) { return a + b; });
    if (log_) return write_logarithms(bundle, top, total);

    if constexpr (quantized) {
      const Floats scale = simd::divide(Floats(256), xsimd::max(total, Floats(1)));
      simd::Ints doubt(0);
      for (std::int64_t i = 0; i < bundle.steps; ++i) {
        const Floats steps = term(i) * scale;
        doubt |= simd::round_to_int(steps * (1 + 0x1p-16F)) ^ simd::round_to_int(steps * (1 - 0x1p-16F));
      }
      if (xsimd::any(doubt != simd::Ints(0))) return by_formula(bundle, simd::to_array(top));
      const simd::Ints zero_point(output_.zero_point);
      for (std::int64_t i = 0; i < bundle.steps; ++i) bundle.store(i, simd::round_to_int(term(i) * scale) + zero_point);
    } else {
      const Floats scale = simd::divide(Floats(1), total);
      for (std::int64_t i = 0; i < bundle.steps; ++i) bundle.store(i, term(i) * scale);
    }
  }

 private:
  static constexpr bool quantized = simd::Byte<Element>;

  LATHE_KERNEL void write_logarithms(const Bundle& bundle, simd::Floats top, simd::Floats total) const {
    using simd::Floats;
    using simd::Ints;
    // The maximum's own term is 1, unless the line holds nothing but -infinity.
    const Floats logarithm =
        xsimd::select(total < Floats(1), Floats(std::numeric_limits<float>::quiet_NaN()), simd::log_from_one(total));
    if constexpr (quantized) {
      const auto offset_at = [&](float error) {
        return simd::round_to_int(simd::clamp((logarithm + error) * (16 / output_.scale), Floats(0),
                                              Floats(LogSoftmaxSteps::largest_offset)));
      };
      Ints offset = offset_at(-0x1p-16F);
      if (xsimd::any(offset != offset_at(0x1p-16F))) offset = offsets_by_formula(bundle, simd::to_array(top));
      const LogSoftmaxSteps formula = log_steps_;
      const Ints zero_point(output_.zero_point);
      for (std::int64_t i = 0; i < bundle.steps; ++i) {
        bundle.store(i, formula.steps(simd::round_to_int(top - bundle.load(i, top)), offset) + zero_point);
      }
    } else {
      const Floats beta(beta_);
      for (std::int64_t i = 0; i < bundle.steps; ++i) {
        bundle.store(i, simd::fma(bundle.load(i, top) - top, beta, -logarithm));
      }
    }
  }

  using Maxima = simd::Array<float, Bundle::lanes>;

  /// One line of a bundle, an element at a time.
  struct Line {
    Strided<const Element> x;
    Strided<Element> y;
    std::int64_t length;
    int greatest;

    Line(const Bundle& bundle, const Maxima& top, int index)
        : x{bundle.x.data + index, bundle.single ? 1 : bundle.x.stride},
          y{bundle.y.data + index, bundle.single ? 1 : bundle.y.stride},
          length(bundle.single ? (bundle.steps - 1) * Bundle::lanes + bundle.last_width : bundle.steps),
          greatest(static_cast<int>(top[index])) {}
  };

  std::uint64_t exact_term(const Line& line, std::int64_t i) const {
    return table_[static_cast<std::size_t>(line.greatest - *line.x[i])];
  }

  std::uint64_t exact_total(const Line& line) const {
    std::uint64_t total = 0;
    for (std::int64_t i = 0; i < line.length; ++i) total += exact_term(line, i);
    return total;
  }

  [[gnu::noinline]] void by_formula(const Bundle& bundle, const Maxima& top) const {
    for (int index = 0; index < (bundle.single ? 1 : bundle.width); ++index) {
      const Line line(bundle, top, index);
      const std::uint64_t total = exact_total(line);
      for (std::int64_t i = 0; i < line.length; ++i) {
        const std::int64_t stored = softmax_steps(exact_term(line, i), total) + output_.zero_point;
        *line.y[i] = static_cast<Element>(std::min<std::int64_t>(stored, std::numeric_limits<Element>::max()));
      }
    }
  }

  [[gnu::noinline]] simd::Ints offsets_by_formula(const Bundle& bundle, const Maxima& top) const {
    const auto offset = [&](int index) { return log_steps_.offset(exact_total({bundle, top, index})); };
    if (bundle.single) return simd::Ints::broadcast(offset(0));
    return simd::generate<std::int32_t>([&](int index) { return index < bundle.width ? offset(index) : 0; });
  }

  bool log_;
  float beta_;
  float factor_;
  Quantization output_;
  LogSoftmaxSteps log_steps_;
  std::array<std::uint64_t, quantized ? 256 : 0> table_{};
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
