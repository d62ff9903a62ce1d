// Finds the outputs that Winograd must not make, as ops/winograd_guard.hpp defines them, and sums them directly.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <span>

#include "lathe/cpu/kernels/conv/patch_rows.hpp"
#include "lathe/cpu/kernels/gemm/driver.hpp"
#include "lathe/cpu/kernels/gemm/packed_weights.hpp"
#include "lathe/cpu/kernels/gemm/scheme.hpp"
#include "lathe/cpu/kernels/gemm/sinks.hpp"
#include "lathe/ops/winograd_guard.hpp"
#include "lathe/simd/blocks.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// A bit for each output of a tile, row by row with four to a row.
using OutputSet = std::uint16_t;

/// `Vector` is what the strips hold.
template <FloatType T, class Vector>
class WinogradGuard {
  using Scheme = std::conditional_t<std::same_as<T, F16>, HalfWeightScheme, PlainScheme<T>>;
  using Filter = PackedWeights<Scheme, Side::right>;
  using Floats = simd::Floats;
  static constexpr int lanes = simd::lanes<float>;
  static constexpr bool halves = simd::are_half_sums<Vector>;
  static constexpr int ratio = halves ? most_half_load_ratio : most_load_ratio;

 public:
  /// The outputs that are summed directly at a time.
  static constexpr int batch = 48;

  /// The scratch memory of `sum_directly`.
  struct Slots {
    GemmPasses passes;
    std::int64_t patch_stride = 0;
    Slot<float> patches, weights, sums;
  };

  /// For so many channels at a time.
  static Slots plan(std::int64_t depth, std::int64_t channels, ScratchPlan& scratch) {
    const GemmPasses passes =
        plan_passes(Tile<simd::FloatDot>::geometry(depth, false), Filter::depth_of(depth), batch, channels, scratch);
    const std::int64_t stride = odd_lines(passes.depth.blocks.largest() + lanes);
    return {passes, stride, scratch.add<float>(batch * stride), Filter::plan(passes, scratch),
            scratch.add<float>(batch * channels)};
  }

  LATHE_COMPACT explicit WinogradGuard(const Weights<T>& weights)
      : taps_(static_cast<int>(weights.size.h)),
        gains_(round_up(weights.size.i, Vector::size)),
        faint_(0x1p-14F * static_cast<float>(weights.depth())),
        filter_(1, weights.size.o, weights.depth()) {
    for (std::int64_t o = 0; o < weights.size.o; ++o) filter_.set(0, o, weights.channel(o));
    filter_.seal(0);
    const float largest = std::max(find_gains(weights, gains_.data()), 1.0F);
    limit_ = largest < 0x1p100F ? std::bit_cast<std::uint32_t>(0x1p100F / largest) : 0;
  }

  /// Adds the loads of some channels, from `first` on, of a row of cells. `loads` has room for a vector more.
  LATHE_KERNEL void add_cell_loads(float* loads, Strided<const float> cells, std::int64_t count, std::int64_t first,
                                   std::int64_t channels) const {
    const auto pairwise = [](Floats a, Floats b) { return simd::pairwise(a, b, std::plus<>{}); };
    const float* const gains = gains_.data() + first;
    for (std::int64_t cell = 0; cell < count; cell += 4) {
      simd::Array<Vector, 4> some{Vector(0.0F), Vector(0.0F), Vector(0.0F), Vector(0.0F)};
      simd::Array<const float*, 4> four;
      simd::unroll<4>([&](int i) { four[i] = cells[std::min(cell + i, count - 1)]; });
      for (std::int64_t c = 0, word = 0; c < channels; c += Vector::size, word += lanes) {
        keep_rolled();
        const auto gain = simd::load_sums<Vector>(gains + c);
        simd::unroll<4>([&](int i) {
          some[i] = simd::fma(abs(simd::same_bits<Vector>(simd::load<float>(four[i] + word))), gain, some[i]);
        });
      }
      simd::Array<Floats, 4> sums;
      simd::unroll<4>([&](int i) {
        if constexpr (halves) sums[i] = some[i].widen()[0] + some[i].widen()[1];
        if constexpr (!halves) sums[i] = some[i];
      });
      Floats totals = pairwise(pairwise(sums[0], sums[1]), pairwise(sums[2], sums[3]));
      simd::unroll<std::countr_zero(unsigned{lanes / 4})>([&](int /*step*/) { totals = pairwise(totals, totals); });
      if (first > 0) totals += simd::load<float>(loads + cell);
      simd::store_first<16>(loads + cell, simd::cast<std::uint8_t>(totals));
    }
  }

  /// Turns the loads of cells into those of the `rows` by `columns` windows that start at them, in place.
  LATHE_KERNEL void add_up_windows(Strided<float> loads, std::int64_t rows, std::int64_t columns,
                                   std::int64_t dilation) const {
    const auto add_up = [&](std::int64_t count, std::int64_t step) {
      for (std::int64_t row = 0; row < count; ++row) {
        for (float* place = loads[row]; place < loads[row] + columns; place += lanes) {
          Floats sum = simd::load<float>(place) + simd::load<float>(place + step) + simd::load<float>(place + 2 * step);
          if (taps_ == 5) sum += simd::load<float>(place + 3 * step) + simd::load<float>(place + 4 * step);
          simd::store(place, sum);
        }
      }
    };
    add_up(rows + taps_ - 1, dilation);
    add_up(rows, loads.stride);
  }

  /// The outputs of one tile that Winograd must not make, from the loads of their windows, which are `step` apart.
  LATHE_INLINE OutputSet doubtful(Strided<const float> loads, std::int64_t step, Size2d outputs) const {
    // By their bits, NaNs are the heaviest of all.
    const auto each = [&](const auto& visit) LATHE_INLINE_BODY {
      for (int row = 0; row < outputs.h; ++row) {
        for (int i = 0; i < outputs.w; ++i) {
          keep_rolled();
          visit(simd::read<std::uint32_t>(loads[row] + i * step), 4 * row + i);
        }
      }
    };
    std::uint32_t lightest = limit_;
    std::uint32_t heaviest = 0;
    each([&](std::uint32_t load, int /*output*/) {
      lightest = std::min(lightest, load);
      heaviest = std::max(heaviest, load);
    });
    const auto doubts = [&](std::uint32_t load) {
      // Halves have few digits under 2^-14.
      const bool faint = halves && heaviest > 0 && std::bit_cast<float>(heaviest) < faint_;
      return faint || heaviest >= limit_ || std::bit_cast<float>(load) * ratio < std::bit_cast<float>(heaviest);
    };
    unsigned set = 0;
    if (doubts(lightest)) each([&](std::uint32_t load, int output) { set |= doubts(load) ? 1U << output : 0U; });
    return static_cast<OutputSet>(set);
  }

  /// Makes a row of `channels` sums for each of some output pixels, which are counted through the whole batch.
  LATHE_COMPACT Strided<const float> sum_directly(const ConvArguments<T>& call, std::span<const std::int64_t> pixels,
                                                  Range channels, const float* bias, const Slots& slots,
                                                  Scratch scratch) const {
    const Strided<float> packed{scratch[slots.patches], slots.patch_stride};
    Patches patches{{packed, Patches::pack_block},
                    {call.x, call.window, filter_.depth().values / call.window.taps(), {}, {}, {}},
                    pixels,
                    packed};
    typename Filter::Source filter(filter_, 0, channels.begin, bias + channels.begin, scratch[slots.weights]);
    const SumSink<float> sink{{scratch[slots.sums], round_up(channels.size(), lanes)}};
    Gemm<simd::FloatDot, Side::right>(slots.passes, std::ssize(pixels), channels.size(), scratch)
        .multiply(static_cast<Rows&>(patches), filter, sink);
    return sink.sums;
  }

 private:
  using Rows = PackedRows<simd::FloatDot>;

  /// The source of pixels that lie anywhere. It shares its type, and so the driver's code, with that of the tiles.
  struct Patches : Rows {
    PatchBlock<Scheme> block;
    std::span<const std::int64_t> pixels;
    Strided<float> packed;

    static void pack_block(Rows& source, const DepthBlock& depth) {
      auto& own = static_cast<Patches&>(source);
      own.block.depth = depth.values;
      for (std::int64_t row = 0; const std::int64_t pixel : own.pixels) {
        own.block.pixels = {pixel, pixel + 1};
        RowPacker<Scheme>::pack(own.block, own.packed.from(row++, 0));
      }
    }
  };

  int taps_;
  Packed<float> gains_;
  std::uint32_t limit_ = 0;  // The bits of the least load at which a transform might overflow.
  float faint_;
  Filter filter_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
