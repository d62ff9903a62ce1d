// Softmax and its logarithm, as a kernel of `for_each_line_group`.
//
// 8-bit lines take the float path too. It is within 2^-16 of the integer formula's quotient, and so settles the
// rounding of all but about one line in a hundred; those few are left to the formula itself.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <numbers>

#include "lathe/cpu/kernels/lines.hpp"
#include "lathe/cpu/kernels/lookahead.hpp"
#include "lathe/cpu/kernels/strands.hpp"
#include "lathe/ops/softmax.hpp"
#include "lathe/simd/exp.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Adds up packs as a binary tree.
class TreeSum {
 public:
  LATHE_INLINE void add(simd::Pack sum) {
    for (int merges = std::countr_one(count_++); merges > 0; --merges) sum = sum + pending_[--depth_];
    pending_[depth_++] = sum;
  }

  LATHE_INLINE simd::Pack total() const {
    simd::Pack sum = pending_[depth_ - 1];
    for (int i = depth_ - 2; i >= 0; --i) sum = sum + pending_[i];
    return sum;
  }

 private:
  simd::Array<simd::Pack, 44> pending_;
  std::uint64_t count_ = 0;
  int depth_ = 0;
};

template <class Element>
class SoftmaxKernel {
 public:
  static constexpr int rows = simd::Pack::vectors, columns = simd::Pack::lanes;

  SoftmaxKernel(const SoftmaxParams& params, const Quantization& input, const Quantization& output)
      : SoftmaxKernel(params, input, output, &SoftmaxKernel::write_shares) {}

  SoftmaxKernel(const LogSoftmaxParams& params, const Quantization& input, const Quantization& output)
      : SoftmaxKernel(params, input, output, &SoftmaxKernel::write_logarithms) {
    if constexpr (quantized) log_steps_ = LogSoftmaxSteps::from(params.beta, input, output);
  }

  [[gnu::noinline]] void along(Strided<const Element> x, Strided<Element> y, std::int64_t count, std::int64_t length) {
    for (std::int64_t i = 0; i < count;) {
      const int some = count - i >= rows ? rows : 1;
      run(Bundle::of_rows(x.from(i, 0), y.from(i, 0), some == rows, length), some * x.stride);
      i += some;
    }
  }

  [[gnu::noinline]] void across(Strided<const Element> x, Strided<Element> y, std::int64_t count, std::int64_t length) {
    for (std::int64_t i = 0; i < count; i += columns) {
      const auto some = static_cast<int>(std::min<std::int64_t>(count - i, columns));
      run(Bundle::of_columns(x.from(0, i), y.from(0, i), some, length), columns);
    }
  }

 private:
  using Floats = simd::Floats;
  using Ints = simd::Ints;
  using Pack = simd::Pack;
  using Bundle = Strands<Element>;
  static constexpr bool quantized = simd::Byte<Element>;
  static constexpr int lanes = simd::lanes<float>;
  /// Lines are worked on in a buffer of so many steps. Longer ones pass through it once for each stage.
  static constexpr int room = 32768 / sizeof(Pack);

  /// The last stage. A program holds only those that it names.
  using Write = void (SoftmaxKernel::*)(Pack* kept, const Bundle& lines, Range part, const Pack& top,
                                        const Pack& total);

  LATHE_COMPACT SoftmaxKernel(const SoftmaxSpec& spec, const Quantization& input, const Quantization& output,
                              Write write)
      : write_(write), log_(spec.log), beta_(spec.beta), input_(input), output_(output) {
    const double scale = quantized ? static_cast<double>(input.scale) : 1;
    const double factor = std::numbers::log2e * static_cast<double>(spec.beta) * scale;
    factor_ = static_cast<float>(std::min(factor, static_cast<double>(std::numeric_limits<float>::max())));
  }

  /// `next` leads from these lines of the input to those that are likely to follow.
  [[gnu::noinline]] void run(const Bundle& lines, std::int64_t next) {
    simd::Array<Pack, room> buffer;
    Pack* const kept = &buffer[0];
    const bool fits = lines.steps <= room;
    const auto in_parts = [&](const auto& stage) {
      for (std::int64_t i = 0; i < lines.steps; i += room) stage(Range{i, std::min(i + room, lines.steps)});
    };

    // A NaN may be passed over here, as it spoils the sum.
    Pack top(std::numeric_limits<float>::lowest());
    in_parts([&](Range part) { load(kept, lines, part, top); });
    lines.spread(top, false);

    const Pack in_use = lines.in_use();
    TreeSum sum;
    in_parts([&](Range part) {
      if (!fits) load(kept, lines, part, top);
      exponentiate(kept, lines, part, top, in_use, sum, next);
    });
    Pack total = sum.total();
    lines.spread(total, true);

    if constexpr (quantized) {
      totals_ = {};
      // The formula needs all of a line, and may be asked only when some of it has been overwritten.
      if (!fits && lines.x.data == lines.y.data) {
        for (int lane = 0; lane < Pack::lanes; lane += lines.span) exact_total(lines, top, lane);
      }
    }
    in_parts([&](Range part) {
      if (!fits) load(kept, lines, part, top);
      if (!fits && !log_) exponentiate(kept, lines, part, top, in_use, sum, 0);
      (this->*write_)(kept, lines, part, top, total);
    });
  }

  void write_shares(Pack* kept, const Bundle& lines, Range part, const Pack& top, const Pack& total) {
    const Pack share = simd::each([](Floats v) { return simd::divide(Floats(1), v); }, total);
    if constexpr (quantized) {
      round_shares(kept, lines, part, top, share);
      store_steps(kept, lines, part);
    } else {
      store(kept, lines, part, [share](const Pack& term) { return term * share; });
    }
  }

  LATHE_KERNEL void write_logarithms(Pack* kept, const Bundle& lines, Range part, const Pack& top, const Pack& total) {
    const Pack logarithm = simd::log_from_one(total);
    if constexpr (quantized) {
      round_logarithms(kept, lines, part, top, logarithm);
      store_steps(kept, lines, part);
    } else {
      // The maximum's own term is 1, unless the line holds nothing but -infinity.
      const Pack shift = simd::if_negative(total - 1.0F, std::numeric_limits<float>::quiet_NaN(), 0.0F - logarithm);
      store(kept, lines, part,
            [top, shift, beta = beta_](const Pack& x) { return simd::multiply_add(x - top, beta, shift); });
    }
  }

  /// Also raises `top` to the greatest values.
  LATHE_KERNEL static void load(Pack* kept, const Bundle& lines, Range part, Pack& top) {
    Pack greatest = top;
    const auto keep = [&](const Pack& v) LATHE_INLINE_BODY {
      *kept++ = v;
      greatest = simd::each([](Floats a, Floats b) { return simd::clamp_below(a, b); }, greatest, v);
    };
    const Strided<const Element> x = lines.x;
    const std::int64_t gap = lines.x_gap;
    std::int64_t i = part.begin;
    for (const std::int64_t end = std::min(part.end, lines.whole); i < end; ++i) keep(simd::load_pack(x[i], gap));
    for (; i < part.end; ++i) keep(lines.load_part(i, std::numeric_limits<float>::lowest()));
    top = greatest;
  }

  /// Adds up the terms, and for a softmax keeps them. It takes long enough to fetch what the other stages will need.
  LATHE_KERNEL void exponentiate(Pack* kept, const Bundle& lines, Range part, const Pack& top, const Pack& in_use,
                                 TreeSum& sum, std::int64_t next) const {
    constexpr std::int64_t size = sizeof(Element);
    // Two addresses a step reach all of a pack, or of four rows that follow one another.
    const bool rows_apart = lines.span == lanes;
    const std::int64_t x_step = (rows_apart ? Pack::lanes : lines.x.stride);
    const std::int64_t y_step = (rows_apart ? Pack::lanes : lines.y.stride);
    Lookahead input(lines.x.data, next + part.begin * x_step, x_step * size);
    Lookahead input_rest(lines.x.data, next + part.begin * x_step + Pack::lanes / 2, x_step * size);
    Lookahead output(lines.y.data, part.begin * y_step, y_step * size);
    Lookahead output_rest(lines.y.data, part.begin * y_step + Pack::lanes / 2, y_step * size);

    const float factor = factor_;
    const bool keeps = !log_;
    const std::int64_t whole = lines.whole;
    for (std::int64_t i = part.begin; i < part.end;) {
      Pack some(0.0F);
      for (const std::int64_t end = std::min(i + 16, part.end); i < end; ++i, ++kept) {
        input.advance<2>();
        output.advance<2>();
        if constexpr (Pack::lanes * size > 64) {
          input_rest.advance<2>();
          output_rest.advance<2>();
        }
        Pack term = simd::exp2_of_negative((*kept - top) * factor);
        if (i >= whole) [[unlikely]] {
          term = simd::each(std::bit_and<>(), term, in_use);
        }
        if (keeps) *kept = term;
        some = some + term;
      }
      sum.add(some);
    }
  }

  template <class Result>
  LATHE_KERNEL static void store(const Pack* kept, const Bundle& lines, Range part, const Result& original) {
    const Result result = original;  // NOLINT(performance-unnecessary-copy-initialization): no store can alias it
    const Strided<Element> y = lines.y;
    const std::int64_t gap = lines.y_gap;
    std::int64_t i = part.begin;
    for (const std::int64_t end = std::min(part.end, lines.whole); i < end; ++i)
      simd::store_pack(y[i], result(*kept++), gap);
    for (; i < part.end; ++i) {
      Buffer<Element, Pack::lanes> values;
      simd::store_pack(values.data(), result(*kept++));
      lines.store_part(i, values.data());
    }
  }

  // ---- 8-bit results, which lie in the buffer as integers

  LATHE_KERNEL void store_steps(const Pack* kept, const Bundle& lines, Range part) const {
    const simd::Shorts zero_point(static_cast<std::int16_t>(output_.zero_point));
    const Bundle to = lines;
    for (std::int64_t i = part.begin; i < part.end; ++i, ++kept) {
      const auto steps = [kept](int k) { return simd::cast<std::int32_t>((*kept)[k]); };
      const auto bytes = simd::narrow<Element>({steps(0), steps(1), steps(2), steps(3)}, zero_point);
      if (i < to.whole && to.y_gap == lanes) {
        simd::store_bits(to.y[i], bytes);
        continue;
      }
      const auto values = simd::to_array(bytes);
      if (i < to.whole) {
        simd::unroll<Pack::vectors>([&](int k) { std::memcpy(to.y[i] + k * to.y_gap, &values[k * lanes], lanes); });
      } else {
        lines.store_part(i, &values[0]);
      }
    }
  }

  LATHE_KERNEL void round_shares(Pack* kept, const Bundle& lines, Range part, const Pack& top, const Pack& share) {
    const Pack low = share * (256 * (1 - 0x1p-16F));
    const Pack high = share * (256 * (1 + 0x1p-16F));
    Pack doubt(0.0F);
    for (Pack* term = kept; term != kept + part.size(); ++term) {
      const Pack steps = rounded(*term * high);
      doubt = simd::each([](Floats d, Floats a, Floats b) { return d | (a ^ b); }, doubt, steps, rounded(*term * low));
      *term = steps;
    }
    for_each_set_lane(doubt, [&](int lane) { shares_by_formula(kept, lines, part, top, lane); });
  }

  LATHE_KERNEL void round_logarithms(Pack* kept, const Bundle& lines, Range part, const Pack& top,
                                     const Pack& logarithm) {
    const auto offsets_at = [&](float error) {
      const Pack steps = (logarithm + error) * (16 / output_.scale);
      return rounded(simd::at_most(simd::at_least(steps, 0), LogSoftmaxSteps::largest_offset));
    };
    Pack settled = offsets_at(-0x1p-16F);
    for_each_set_lane(simd::each(std::bit_xor<>(), settled, offsets_at(0x1p-16F)),
                      [&](int lane) { set_lane(settled, lane, log_steps_.offset(exact_total(lines, top, lane))); });
    const auto steps = [formula = log_steps_](Floats distance, Floats offset) LATHE_INLINE_BODY {
      return simd::cast<float>(formula.steps(simd::cast<std::int32_t>(distance), simd::cast<std::int32_t>(offset)));
    };
    const Pack offsets = settled;
    for (Pack* x = kept; x != kept + part.size(); ++x) *x = simd::each(steps, rounded(top - *x), offsets);
  }

  LATHE_INLINE static Pack rounded(const Pack& v) {
    return simd::each([](Floats x) { return simd::cast<float>(simd::round_to_int(x)); }, v);
  }

  template <class Lane>
  static Lane lane_of(const Pack& v, int lane) {
    return simd::read<Lane>(reinterpret_cast<const char*>(&v) + lane * 4);
  }

  static void set_lane(Pack& v, int lane, std::int32_t value) {
    std::memcpy(reinterpret_cast<char*>(&v) + lane * 4, &value, sizeof value);
  }

  LATHE_INLINE static void for_each_set_lane(const Pack& v, const auto& visit) {
    if (!xsimd::any(simd::cast<std::int32_t>(v[0] | v[1] | v[2] | v[3]) != Ints(0))) return;
    for (int lane = 0; lane < Pack::lanes; ++lane) {
      if (lane_of<std::int32_t>(v, lane) != 0) visit(lane);
    }
  }

  // ---- The integer formula

  std::uint64_t exact_term(const Pack& top, int lane, Element x) const {
    return table_[static_cast<std::size_t>(static_cast<int>(lane_of<float>(top, lane)) - x)];
  }

  /// Of the line that has this lane.
  [[gnu::noinline]] std::uint64_t exact_total(const Bundle& lines, const Pack& top, int lane) {
    if (table_[0] == 0) table_ = softmax_table(beta_, input_);
    const int first = lane - lane % lines.span;
    std::uint64_t& total = totals_[static_cast<std::size_t>(first)];
    if (total != 0) return total;
    std::uint64_t sum = 0;
    for (int member = first; member < first + lines.span; ++member) {
      lines.for_each_in_lane(member, {0, lines.steps},
                             [&](std::int64_t /*step*/, Element x) { sum += exact_term(top, lane, x); });
    }
    return total = sum;
  }

  [[gnu::noinline]] void shares_by_formula(Pack* kept, const Bundle& lines, Range part, const Pack& top, int lane) {
    const std::uint64_t total = exact_total(lines, top, lane);
    lines.for_each_in_lane(lane, part, [&](std::int64_t step, Element x) {
      const std::int64_t steps = softmax_steps(exact_term(top, lane, x), total);
      set_lane(kept[step - part.begin], lane, static_cast<std::int32_t>(steps));
    });
  }

  Write write_;
  bool log_;
  float beta_;
  float factor_ = 0;
  Quantization input_, output_;
  LogSoftmaxSteps log_steps_;
  // Each is 0 until it is needed.
  std::array<std::uint64_t, quantized ? 256 : 0> table_{};
  std::array<std::uint64_t, quantized ? Pack::lanes : 0> totals_{};
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
