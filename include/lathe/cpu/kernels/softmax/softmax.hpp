// Softmax and its logarithm, as a kernel of `for_each_line_group`.
//
// It has three stages: the lines' maxima, their terms and totals, and the results. Each goes through several bundles of
// lines before the next starts, so that none waits for the end of a line.
//
// 8-bit lines take floats too. Those are so near the integer formula's quotient that they settle the rounding of all
// but about one line in 250, and those few are left to the formula itself.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <numbers>
#include <type_traits>

#include "lathe/cpu/kernels/base/axis_slices.hpp"
#include "lathe/cpu/kernels/base/lookahead.hpp"
#include "lathe/cpu/kernels/softmax/formula.hpp"
#include "lathe/cpu/kernels/softmax/slice_packs.hpp"
#include "lathe/cpu/kernels/softmax/terms.hpp"
#include "lathe/cpu/runtime/cache_budget.hpp"
#include "lathe/ops/softmax.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Element>
class SoftmaxKernel {
 public:
  static constexpr int rows = simd::Pack::vectors, columns = simd::Pack::lanes, shortest = simd::lanes<float>;

  SoftmaxKernel(const SoftmaxParams& params, const Quantization& input, const Quantization& output)
      : SoftmaxKernel(params, input, output, &SoftmaxKernel::write_shares) {}

  SoftmaxKernel(const LogSoftmaxParams& params, const Quantization& input, const Quantization& output)
      : SoftmaxKernel(params, input, output, &SoftmaxKernel::write_logarithms) {
    if constexpr (quantized) log_steps_ = LogSoftmaxSteps::from(params.beta, input, output);
  }

  [[gnu::noinline]] void along(Strided<const Element> x, Strided<Element> y, std::int64_t count, std::int64_t length) {
    for (std::int64_t i = 0; i < count;) {
      const std::int64_t some = at_once(count - i, rows, ceil_div(length, lanes));
      run(Bundles::of_rows(x.from(i, 0), y.from(i, 0), some, length));
      i += some;
    }
  }

  [[gnu::noinline]] void across(Strided<const Element> x, Strided<Element> y, std::int64_t count, std::int64_t length) {
    for (std::int64_t i = 0; i < count;) {
      const std::int64_t some = at_once(count - i, columns, length);
      run(Bundles::of_columns(x.from(0, i), y.from(0, i), some, length));
      i += some;
    }
  }

 private:
  using Floats = simd::Floats;
  using Ints = simd::Ints;
  using Pack = simd::Pack;
  using Bundles = SlicePacks<Element>;
  using Terms = SoftmaxTerms<Element>;
  using Lane = typename Terms::Lane;
  static constexpr bool quantized = simd::Byte<Element>;
  static constexpr int lanes = simd::lanes<float>;
  /// The terms of so many steps are kept. Longer lines go in parts, and have theirs worked out again.
  static constexpr int room = 256;
  /// With short vectors, finding and widening the input takes longer than reading it back from the kept packs.
  static constexpr bool keeps_input = simd::vector_bytes == 16;

  using Entries = simd::Array<Pack, AxisSlices::group / rows>;

  /// Some steps of some bundles, and what is known of their lines.
  struct Part {
    simd::Array<Pack, room> kept;
    Entries tops, totals;
    bool has_tops;
    const Bundles* all;
    const Bundles* lines;  ///< The same, or if some lanes do not exist, `padded`.
    Bundles padded;        ///< A copy of these steps, in `kept`.
    Range steps;           ///< In `lines`.
    std::int64_t first;    ///< The first one's place in `all`.
  };

  /// The last stage. A program holds only those that it names.
  using Write = void (SoftmaxKernel::*)(Part& part);

  LATHE_COMPACT SoftmaxKernel(const SoftmaxSpec& spec, const Quantization& input, const Quantization& output,
                              Write write)
      : write_(write),
        log_(spec.log),
        beta_(spec.beta),
        zero_point_(output.zero_point),
        estimates_(output.scale >= finest_estimated_scale),
        per_step_(quantized && estimates_ ? 1 / output.scale : 1),
        terms_(std::numbers::log2e * static_cast<double>(spec.beta) *
               (quantized ? static_cast<double>(input.scale) : 1)),
        formula_(spec, input, output),
        measures_(log_ || keeps_input || !terms_.takes_any_top()) {}

  static constexpr std::int64_t kept_packs = CacheBudget::first.share(1, 4) / (Pack::vectors * 64);

  /// Of `left` lines, which go `size` to a bundle: as many as keep their terms in the nearest cache.
  static std::int64_t at_once(std::int64_t left, int size, std::int64_t steps) {
    const std::int64_t bundles = std::max<std::int64_t>(kept_packs / steps, 1);
    return left >= size ? std::min(left / size, bundles) * size : size == rows ? std::min(left, bundles) : left;
  }

  [[gnu::noinline]] void run(const Bundles& all) {
    Part part;
    part.all = &all;
    part.has_tops = false;
    formula_.forget();
    for (int k = 0; !measures_ && k * Pack::lanes < all.entries(); ++k) part.tops[k] = all_of(Terms::highest);
    if (all.steps > room || all.width < Pack::lanes) return run_in_parts(part);
    select(part, {0, all.steps});
    if (measures_) find_tops(part);
    add_terms(part);
    (this->*write_)(part);
  }

  /// One bundle. Its parts are even, so a last step that overlaps the one before is in the same part.
  LATHE_COMPACT void run_in_parts(Part& part) {
    const Bundles& all = *part.all;
    const Partition parts = Partition::at_most(all.steps, room);
    const auto for_each_part = [&](const auto& stage) {
      for (std::int64_t i = 0; i < parts.parts(); ++i) {
        select(part, parts[i]);
        stage();
      }
    };
    if (measures_ && (parts.parts() > 1 || !keeps_input)) for_each_part([&] { find_tops(part); });

    std::array<double, Pack::lanes> sums{};
    std::array<float, Pack::lanes> totals{};
    for_each_part([&] {
      if (keeps_input) find_tops(part);
      add_terms(part);
      simd::store_pack(totals.data(), part.totals[0]);
      for (std::size_t k = 0; k < static_cast<std::size_t>(all.entries()); ++k)
        totals[k] = static_cast<float>(sums[k] += static_cast<double>(totals[k]));
    });
    if constexpr (quantized) {
      // The formula needs all of a line, and may be asked only when some of it has been overwritten.
      for (int k = 0; parts.parts() > 1 && all.x.data == all.y.data && k < all.entries(); ++k) formula_.line(all, k);
    }
    for (std::int64_t i = 0; i < parts.parts(); ++i) {
      if (parts.parts() > 1) {
        select(part, parts[i]);
        if (keeps_input) find_tops(part);
        if (!log_) add_terms(part);
      }
      part.totals[0] = simd::load_pack(totals.data());
      (this->*write_)(part);
      if (part.lines == &all) continue;
      copy_rows(as_bits(Strided{all.y(0, part.first), all.y.step}),
                as_bits(Strided{part.padded.x.data, part.padded.x.step}), part.steps.size(), all.width);
    }
  }

  LATHE_INLINE static void select(Part& part, Range steps) {
    part.lines = part.all;
    part.steps = steps;
    part.first = steps.begin;
    if (part.all->width < Pack::lanes) pad(part);
  }

  LATHE_KERNEL static void pad(Part& part) {
    const Bundles& all = *part.all;
    const Strided<Element> copy{reinterpret_cast<Element*>(&part.kept), sizeof(Pack) / sizeof(Element)};
    part.steps = {0, part.steps.size()};
    for (int i = 0; i < part.steps.end; ++i) part.kept[i] = 0.0F;
    copy_rows(as_bits(copy), as_bits(Strided{all.x(0, part.first), all.x.step}), part.steps.end, all.width);
    part.padded = Bundles::of_columns(copy, copy, Pack::lanes, part.steps.end);
    part.lines = &part.padded;
  }

  LATHE_INLINE static Pack all_of(Lane value) { return simd::cast<float>(simd::Vec<Lane>(value)); }

  LATHE_INLINE static Pack load(const Bundles& lines, std::int64_t b, std::int64_t i) {
    return Pack::of([&, first = lines.x(b, i)](int k)
                        LATHE_INLINE_BODY { return simd::cast<float>(simd::load<Lane>(first + k * lines.x.gap)); });
  }

  /// The tops of earlier parts count too.
  LATHE_KERNEL static void find_tops(Part& part) {
    const Bundles lines = *part.lines;
    const Range steps = part.steps;
    const auto greater = [](Floats a, Floats b) LATHE_INLINE_BODY { return Terms::greater(a, b); };
    Pack* kept = &part.kept[0];
    for (std::int64_t b = 0; b < lines.bundles; ++b) {
      Pack top = part.has_tops ? lines.spread(&part.tops[0], b) : all_of(Terms::lowest);
      for (std::int64_t i = steps.begin; i < steps.end; ++i) {
        const Pack x = load(lines, b, i);
        if constexpr (keeps_input) *kept++ = x;
        top = simd::each(greater, top, x);
      }
      part.tops[static_cast<int>(b)] = top;
    }
    lines.collect(&part.tops[0], greater);
    part.has_tops = true;
  }

  /// For a softmax it also keeps the terms. It takes long enough to fetch this part's output and the next input.
  LATHE_KERNEL void add_terms(Part& part) const {
    constexpr int size = sizeof(Element);
    const Bundles lines = *part.lines;
    const Range steps = part.steps;
    const Terms terms = terms_;
    const Pack fresh = lines.fresh();
    const std::int64_t last = lines.repeated > 0 ? lines.steps - 1 : -1;
    const bool keeps = !log_;
    Pack* kept = &part.kept[0];
    for (std::int64_t b = 0; b < lines.bundles; ++b) {
      // Rows are taken to follow one another. The line that a pack starts in has come with the pack before.
      const auto ahead = [&](const auto& grid, std::int64_t bundle) {
        const std::int64_t step = lines.columns() ? grid.step : Pack::lanes;
        return Lookahead(grid.data, bundle * grid.bundle + steps.begin * step + std::min(Pack::lanes, 64 / size) - 1,
                         step * size);
      };
      Lookahead input = ahead(lines.x, b + lines.bundles);
      Lookahead output = ahead(lines.y, b);
      const Pack top = lines.spread(&part.tops[0], b);
      Pack total(0.0F);
      for (std::int64_t i = steps.begin; i < steps.end;) {
        Pack some(0.0F);
        for (const std::int64_t end = std::min(i + 16, steps.end); i < end; ++i, ++kept) {
          input.advance<1, Pack::lanes * size>();
          output.advance<1, Pack::lanes * size>();
          Pack term = terms(keeps_input ? *kept : load(lines, b, i), top);
          if (keeps) *kept = term;
          if (i == last) term = simd::each(std::bit_and<>(), term, fresh);
          some = some + term;
        }
        total = total + some;
      }
      part.totals[static_cast<int>(b)] = total;
    }
    lines.collect(&part.totals[0], std::plus<>());
  }

  LATHE_KERNEL void write_shares(Part& part) {
    const Bundles lines = *part.lines;
    const Range steps = part.steps;
    Entries& shares = part.totals;
    for (int i = 0; i * lanes < lines.entries(); ++i) {
      Floats& total = shares[i / Pack::vectors][i % Pack::vectors];
      total = simd::divide(Floats(per_step_), total);
    }

    Pack* kept = &part.kept[0];
    for (std::int64_t b = 0; b < lines.bundles; ++b, kept += steps.size()) {
      const Pack share = lines.spread(&shares[0], b);
      if constexpr (quantized) {
        round_shares(part, b, kept, share);
        store_bytes(lines, b, steps, kept);
      } else {
        for (std::int64_t i = steps.begin; i < steps.end; ++i)
          simd::store_pack(lines.y(b, i), kept[i - steps.begin] * share, lines.y.gap);
      }
    }
  }

  LATHE_KERNEL void write_logarithms(Part& part) {
    const Bundles lines = *part.lines;
    const Range steps = part.steps;
    Entries& shifts = part.totals;
    for (int i = 0; i * Pack::lanes < lines.entries(); ++i)
      shifts[i] = shifts_of(shifts[i], *part.all, i * Pack::lanes);

    const float beta = beta_;
    for (std::int64_t b = 0; b < lines.bundles; ++b) {
      const Pack top = lines.spread(&part.tops[0], b);
      const Pack shift = lines.spread(&shifts[0], b);
      Pack* const kept = &part.kept[0] + b * steps.size();
      const auto input = [&](std::int64_t i)
                             LATHE_INLINE_BODY { return keeps_input ? kept[i - steps.begin] : load(lines, b, i); };
      if constexpr (quantized) {
        const simd::Shorts zero_point(static_cast<std::int16_t>(zero_point_));
        const Ints slope(log_steps_.slope);
        // `LogSoftmaxSteps::steps`, with all that a line shares taken together.
        simd::Array<Ints, Pack::vectors> base;
        simd::unroll<Pack::vectors>([&](int k) {
          base[k] = Ints((1 << 11) - 1) - simd::cast<Lane>(top[k]) * slope - (simd::cast<Lane>(shift[k]) << 8);
        });
        for (std::int64_t i = steps.begin; i < steps.end; ++i) {
          const Pack x = input(i);
          const auto of = [&](int k) { return (base[k] + simd::cast<Lane>(x[k]) * slope) >> 12; };
          simd::store_bits(kept + (i - steps.begin), simd::narrow<Element>({of(0), of(1), of(2), of(3)}, zero_point));
        }
        store_bytes(lines, b, steps, kept);
      } else {
        // The last step is read first, as it may overlap the one before, in place.
        const auto result = [&](std::int64_t i) { return simd::multiply_add(input(i) - top, beta, shift); };
        const Pack end = result(steps.end - 1);
        for (std::int64_t i = steps.begin; i < steps.end - 1; ++i)
          simd::store_pack(lines.y(b, i), result(i), lines.y.gap);
        simd::store_pack(lines.y(b, steps.end - 1), end, lines.y.gap);
      }
    }
  }

  /// What a log-softmax adds to each value of some lines, or for bytes the bits of `LogSoftmaxSteps::offset`.
  LATHE_INLINE Pack shifts_of(const Pack& total, [[maybe_unused]] const Bundles& all, [[maybe_unused]] int first) {
    const Pack logarithm = simd::log_from_one(total);
    if constexpr (quantized) {
      const auto offsets = [&](float slip) LATHE_INLINE_BODY {
        const Pack steps = (logarithm + slip) * (16 * per_step_);
        return simd::each([](Floats v) { return simd::cast<float>(simd::round_to_int(v)); },
                          simd::at_most(simd::at_least(steps, 0), LogSoftmaxSteps::largest_offset));
      };
      const float error = estimates_ ? 0x1p-16F : 512;
      Buffer<std::int32_t, Pack::lanes> settled;
      simd::store_pack(settled.data(), offsets(-error));
      for_each_set_lane(simd::each(std::bit_xor<>(), offsets(-error), offsets(error)), [&](int lane) {
        if (first + lane < all.entries()) settled[lane] = log_steps_.offset(formula_.line(all, first + lane).total);
      });
      return simd::load_pack(settled.data());
    } else {
      // The maximum's own term is 1, unless the line holds nothing but -infinity.
      return simd::if_negative(total - 1.0F, std::numeric_limits<float>::quiet_NaN(), 0.0F - logarithm);
    }
  }

  // ---- 8-bit results, which wait at the start of their steps' packs until the formula has seen the input

  LATHE_INLINE void round_shares(const Part& part, std::int64_t b, Pack* kept, const Pack& share) {
    // The terms, their total and the share err by under 105 u together, and by under 155 u for the longest lines.
    const float error = part.all->length <= 4096 ? 0x1p-17F : 0x1p-16F;
    const Pack low = share * (1 - error);
    const Pack high = share * (1 + error);
    const simd::Shorts zero_point(static_cast<std::int16_t>(zero_point_));
    const Floats origin(0x1p23F);  // From here on a float's last place is 1.
    Pack doubt(estimates_ ? 0.0F : 1.0F);
    for (Pack *term = kept, *const end = kept + part.steps.size(); term != end; ++term) {
      const Pack rounded = simd::multiply_add(*term, high, origin);
      doubt = simd::each([](Floats d, Floats p, Floats q) { return d | (p ^ q); }, doubt, rounded,
                         simd::multiply_add(*term, low, origin));
      const auto of = [&](int k) { return simd::cast<std::int32_t>(rounded[k] ^ origin); };
      simd::store_bits(term, simd::narrow<Element>({of(0), of(1), of(2), of(3)}, zero_point));
    }
    for_each_set_lane(doubt, [&](int lane) { settle(part, b, lane, kept); });
  }

  [[gnu::noinline]] void settle(const Part& part, std::int64_t b, int lane, Pack* kept) {
    const Bundles& all = *part.all;
    if (lane >= all.width) return;
    const auto& line = formula_.line(all, all.entry(b, lane));
    for (std::int64_t i = 0; i < part.steps.size(); ++i) {
      const std::int64_t steps =
          formula_.steps(line, all.x(b, part.first + i)[lane / lanes * all.x.gap + lane % lanes]);
      reinterpret_cast<Element*>(kept + i)[lane] =
          static_cast<Element>(std::min<std::int64_t>(steps + zero_point_, Terms::highest));
    }
  }

  LATHE_INLINE static void store_bytes(const Bundles& lines, std::int64_t b, Range steps, const Pack* kept) {
    for (std::int64_t i = steps.begin; i < steps.end; ++i, ++kept) {
      if (lines.y.gap == lanes) {
        simd::store_bits(lines.y(b, i), simd::load_bits<Element>(kept));
        continue;
      }
      simd::unroll<Pack::vectors>([&](int k) {
        std::memcpy(lines.y(b, i) + k * lines.y.gap, reinterpret_cast<const Element*>(kept) + k * lanes, lanes);
      });
    }
  }

  LATHE_INLINE static void for_each_set_lane(const Pack& v, const auto& visit) {
    if (!xsimd::any(simd::cast<std::int32_t>(v[0] | v[1] | v[2] | v[3]) != Ints(0))) [[likely]] {
      return;
    }
    Buffer<std::int32_t, Pack::lanes> values;
    simd::store_pack(values.data(), v);
    for (int lane = 0; lane < Pack::lanes; ++lane) {
      if (values[lane] != 0) visit(lane);
    }
  }

  /// In place of what bytes alone need.
  struct NoFormula {
    NoFormula(const SoftmaxSpec& /*spec*/, const Quantization& /*input*/, const Quantization& /*output*/) {}
    void forget() {}
  };

  Write write_;
  bool log_;
  float beta_;
  std::int32_t zero_point_;
  bool estimates_;  // Whether floats can settle any 8-bit result.
  float per_step_;
  LogSoftmaxSteps log_steps_;
  Terms terms_;
  std::conditional_t<quantized, SoftmaxFormula<Element>, NoFormula> formula_;
  bool measures_;  // Whether it finds each line's maximum.
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
