// A 3x3 or 5x5 convolution by Winograd's method: for a block of tiles, transform the input, multiply by the transformed
// filter once for each of the points, and transform back.
//
// Channels are in the lanes throughout. The image passes through small *strips* of GEMM's words, which is where
// padding, the element type and NCHW are dealt with. With a dilation, that many tiles lie interleaved along a row. They
// go together as a *comb*; without one, a comb is a tile.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>

#include "lathe/cpu/kernels/conv/winograd_filter.hpp"
#include "lathe/cpu/kernels/conv/winograd_guard.hpp"
#include "lathe/cpu/kernels/conv/winograd_plan.hpp"
#include "lathe/cpu/kernels/conv/winograd_strips.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// With F32 sums, transformed F16 weights need all of a float's bits. With F16 sums, all is in halves but the last
/// transform.
template <class T, class Layout, class Scheme = PlainScheme<T>>
class WinogradConv {
 public:
  static constexpr Algorithm algorithm = Algorithm::winograd;
  static constexpr Accumulation accumulation = Scheme::accumulation;

  LATHE_COMPACT WinogradConv(const ConvLayer<T>& layer, int tile)
      : layer_{tile, tile + layer.weights.size.h - 1, layer.spec.window.dilation,
               Filter::depth_of(layer.spec.input_channels), layer.spec.output_channels},
        encoding_{layer.spec.quantization.input.zero_point},
        filter_(transform_filter<Scheme>(layer.weights, layer_.side, chunk)),
        epilogue_(layer.weights, 0) {
    if constexpr (FloatType<T>) {
      if (layer.spec.algorithm == Algorithm::automatic) guard_.emplace(layer.weights);
    }
  }

  LATHE_COMPACT void run(Cpu& cpu, const ConvArguments<T>& call) const {
    const Size2d grid = layer_.grid(call.window);
    Launch launch(cpu, layer_.tile == 4 ? "winograd 4x4" : "winograd 2x2",
                  static_cast<double>(call.batch * grid.h * grid.w * layer_.dilation.w * layer_.points()) *
                      static_cast<double>(layer_.inputs.values * layer_.outputs));
    Plan plan{plan_winograd<Word>(layer_, call.window, call.batch, Tile<Dot>::geometry(0, false), launch.workers())};
    if constexpr (FloatType<T>) {
      if (guard_) {
        plan.loads = plan.scratch.template add<float>(layer_.side * plan.strip_cells);
        plan.doubtful = plan.scratch.template add<OutputSet>(plan.combs.largest() * layer_.dilation.w);
        plan.direct = Guard::plan(call.window.taps() * layer_.inputs.values, chunk, plan.scratch);
      }
    }
    launch.reserve(plan.scratch);
    launch.run(plan.combs.parts() * plan.channels.parts(), [&](std::int64_t task, Scratch scratch) {
      const Range some = plan.combs[task / plan.channels.parts()];
      transform_inputs(call, plan, some, scratch);
      const Range channels = plan.channels[task % plan.channels.parts()];
      for (std::int64_t first = channels.begin; first < channels.end; first += chunk)
        make_outputs(call, plan, some, {first, std::min(first + chunk, channels.end)}, scratch);
    });
  }

 private:
  using Dot = typename Scheme::Dot;
  using Value = typename Dot::Activation;
  using Word = typename Dot::Word;
  using Filter = PackedWeights<Scheme, Side::right>;
  /// What the input's transform works on.
  using Vector = std::conditional_t<FloatType<T>, typename Dot::Sums, simd::Vec<Value>>;
  /// Integers are exact, and never have one.
  using Guard = std::conditional_t<FloatType<T>, WinogradGuard<std::conditional_t<FloatType<T>, T, F32>, Vector>,
                                   WinogradGuard<F32, simd::Floats>>;
  /// No load tells in advance whether halves overflow, unless it doubts most real tiles too.
  static constexpr bool may_overflow = accumulation == Accumulation::half;
  static constexpr int lanes = simd::lanes<Word>;
  static constexpr std::int64_t chunk = winograd_chunk;

  struct Plan : WinogradPlan<Word> {
    Slot<float> loads{};
    Slot<OutputSet> doubtful{};
    typename Guard::Slots direct{};
  };

  /// One tooth of each comb in a strip.
  template <class Cell>
  TileCells<Cell> teeth_of(Strided<Cell> strip, std::int64_t tooth) const {
    return {strip.data + tooth * chunk, strip.stride, layer_.dilation.w * chunk,
            layer_.tile * layer_.dilation.w * chunk};
  }

  /// Neighbouring combs in one row, from the output `first` on.
  struct Strip {
    Position first;
    std::int64_t combs;
  };

  /// The one that starts some combs.
  LATHE_COMPACT Strip first_strip(const Plan& plan, Range combs) const {
    const std::int64_t row = combs.begin / plan.grid.w % plan.grid.h;
    const std::int64_t column = combs.begin % plan.grid.w;
    const std::int64_t phase = row % layer_.dilation.h;
    return {{combs.begin / plan.grid.w / plan.grid.h, (row - phase) * layer_.tile + phase,
             column * layer_.tile * layer_.dilation.w, 0},
            std::min(std::min(combs.size(), plan.grid.w - column), plan.strip_combs)};
  }

  /// Calls `visit(the first output, the first tile's index in the block, combs)` for each strip of a block of combs.
  template <class Visit>
  void for_each_strip(const Plan& plan, Range combs, const Visit& visit) const {
    for (std::int64_t comb = combs.begin; comb < combs.end;) {
      const Strip strip = first_strip(plan, {comb, combs.end});
      visit(strip.first, (comb - combs.begin) * layer_.dilation.w, strip.combs);
      comb += strip.combs;
    }
  }

  auto forward() const {
    if constexpr (FloatType<T>) {
      if (layer_.side == 6) return transform_tiles<6, 6, Vector, Winograd<6>::input<Vector>, Word>;
    }
    return transform_tiles<4, 4, Vector, Winograd<4>::input<Vector>, Word>;
  }

  auto backward() const {
    if constexpr (FloatType<T>) {
      if (layer_.tile == 4) return transform_tiles<6, 4, simd::Floats, Winograd<6>::output, Word, may_overflow>;
      if (layer_.side == 6) return transform_tiles<6, 2, simd::Floats, Winograd<6>::short_output, Word, may_overflow>;
    }
    using Wrapping = simd::Vec<std::conditional_t<FloatType<T>, float, std::uint32_t>>;
    return transform_tiles<4, 2, Wrapping, Winograd<4>::output<Wrapping>, Word, may_overflow>;
  }

  void transform_inputs(const ConvArguments<T>& call, const Plan& plan, Range combs, Scratch scratch) const {
    const Strided<Word> strip{scratch[plan.strip], plan.strip_stride};
    const Strided<float> loads{scratch[plan.loads], plan.strip_cells};
    const std::int64_t inputs = layer_.inputs.values;
    for_each_strip(plan, combs, [&](Position first, std::int64_t index, std::int64_t count) {
      const std::int64_t cells = layer_.cells_under(count);
      for (; first.c < inputs; first.c += chunk * Dot::values_per_word) {
        const std::int64_t channels = std::min(chunk * Dot::values_per_word, inputs - first.c);
        Strips<Scheme, Layout>::read(call, encoding_, first, {layer_.side, cells}, channels, strip);
        if constexpr (FloatType<T>) {
          for (std::int64_t row = 0; guard_ && row < layer_.side; ++row)
            guard_->add_cell_loads(loads[row], {strip[row], chunk}, cells, first.c, channels);
        }
        for (std::int64_t tooth = 0; tooth < layer_.dilation.w; ++tooth) {
          forward()(teeth_of<const Word>(strip, tooth),
                    {scratch[plan.inputs] + (index + tooth) * plan.input_words + first.c / Dot::values_per_word,
                     layer_.side * plan.input_stride, plan.input_stride, layer_.dilation.w * plan.input_words},
                    count, ceil_div(channels, Dot::values_per_word), nullptr);
        }
      }
      if constexpr (FloatType<T>) {
        if (guard_) find_doubtful(scratch[plan.doubtful] + index, loads, count, outputs_of(call, first, count));
      }
    });
  }

  /// The rows and columns of a strip that are in the output.
  Size2d outputs_of(const ConvArguments<T>& call, const Position& first, std::int64_t combs) const {
    const std::int64_t below = call.window.h.output - first.h;
    return {below >= layer_.tile * layer_.dilation.h ? layer_.tile : ceil_div(below, layer_.dilation.h),
            std::min(combs * layer_.tile * layer_.dilation.w, call.window.w.output - first.w)};
  }

  LATHE_KERNEL void find_doubtful(OutputSet* sets, Strided<float> loads, std::int64_t combs, Size2d outputs) const {
    const std::int64_t step = layer_.dilation.w;
    guard_->add_up_windows(loads, outputs.h, outputs.w, step);
    for (std::int64_t comb = 0; comb < combs; ++comb) {
      for (std::int64_t cell = comb * layer_.tile * step, end = cell + step; cell < end; ++cell) {
        const std::int64_t rest = std::max<std::int64_t>(outputs.w - cell, 0);
        const std::int64_t columns = rest >= layer_.tile * step ? layer_.tile : ceil_div(rest, step);
        *sets++ = guard_->doubtful(loads.from(0, cell), step, {outputs.h, columns});
      }
    }
  }

  void make_outputs(const ConvArguments<T>& call, const Plan& plan, Range combs, Range channels,
                    Scratch scratch) const {
    Gemm<Dot, Side::right> gemm(plan.passes, combs.size() * layer_.dilation.w, channels.size(), scratch);
    for (std::int64_t point = 0; point < layer_.points(); ++point) {
      PackedRows<Dot> inputs{{scratch[plan.inputs] + point * plan.input_stride, plan.input_words}};
      typename Filter::Source filter(filter_, channels.begin / chunk * layer_.points() + point, 0, nullptr, nullptr);
      gemm.multiply(inputs, filter, SumSink<Word>{{scratch[plan.products] + point * plan.product_stride, chunk}});
    }
    const Strided<Word> strip{scratch[plan.strip], plan.strip_stride};
    for_each_strip(plan, combs, [&](Position first, std::int64_t index, std::int64_t count) {
      [[maybe_unused]] bool finite = true;
      for (std::int64_t tooth = 0; tooth < layer_.dilation.w; ++tooth) {
        finite &= backward()({scratch[plan.products] + (index + tooth) * chunk, layer_.side * plan.product_stride,
                              plan.product_stride, layer_.dilation.w * chunk},
                             teeth_of(strip, tooth), count, channels.size(), epilogue_.bias() + channels.begin);
      }
      if constexpr (FloatType<T>) {
        const std::span<const OutputSet> sets(scratch[plan.doubtful] + index,
                                              static_cast<std::size_t>(count * layer_.dilation.w));
        if (may_overflow && guard_ && !finite) {
          replace_overflowed(call, plan, first, sets, channels, scratch);
        } else if (guard_ && std::ranges::any_of(sets, [](OutputSet set) { return set != 0; })) {
          replace_doubtful(call, plan, first, sets, channels, scratch);
        }
      }
      first.c = channels.begin;
      Strips<Scheme, Layout>::write(call, epilogue_, first, outputs_of(call, first, count), channels.size(), strip,
                                    {scratch[plan.planes], plan.strip_cells});
    });
  }

  /// The doubtful outputs, and those that are not finite. An overflow leaves the others of its tile as they are.
  LATHE_COMPACT void replace_overflowed(const ConvArguments<T>& call, const Plan& plan, const Position& first,
                                        std::span<const OutputSet> sets, Range channels, Scratch scratch) const {
    const std::int64_t teeth = layer_.dilation.w;
    std::array<OutputSet, most_winograd_dilation> more{};  // No strip has more tiles.
    std::ranges::copy(sets, more.begin());
    const Size2d size = outputs_of(call, first, std::ssize(sets) / teeth);
    for (std::int64_t i = 0; i < size.h * size.w; ++i) {
      const std::int64_t row = i / size.w;
      const std::int64_t cell = i % size.w;
      const float* const sums = scratch[plan.strip] + row * plan.strip_stride + cell * chunk;
      if (std::all_of(sums, sums + channels.size(), [](float sum) { return is_finite(sum); })) continue;
      more[static_cast<std::size_t>(cell / teeth / layer_.tile * teeth + cell % teeth)] |=
          static_cast<OutputSet>(1U << (4 * row + cell / teeth % layer_.tile));
    }
    replace_doubtful(call, plan, first, {more.data(), sets.size()}, channels, scratch);
  }

  /// In the strip, and so before the residual is added, which may be the output itself.
  LATHE_COMPACT void replace_doubtful(const ConvArguments<T>& call, const Plan& plan, const Position& first,
                                      std::span<const OutputSet> sets, Range channels, Scratch scratch) const {
    simd::Array<std::int64_t, Guard::batch> pixels;
    simd::Array<float*, Guard::batch> places;
    int count = 0;
    const auto flush = [&] {
      const Strided<const float> sums = guard_->sum_directly(call, {pixels.values, static_cast<std::size_t>(count)},
                                                             channels, epilogue_.bias(), plan.direct, scratch);
      while (count > 0) {
        --count;
        std::copy_n(sums[count], channels.size(), places[count]);
      }
    };
    for (std::int64_t tile = 0; const OutputSet set : sets) {
      for (unsigned rest = set; rest != 0; rest &= rest - 1) {
        const int row = std::countr_zero(rest) / 4;
        const std::int64_t cell =
            (tile / layer_.dilation.w * layer_.tile + std::countr_zero(rest) % 4) * layer_.dilation.w +
            tile % layer_.dilation.w;
        pixels[count] = (first.n * call.window.h.output + first.h + row * layer_.dilation.h) * call.window.w.output +
                        first.w + cell;
        places[count] = scratch[plan.strip] + row * plan.strip_stride + cell * chunk;
        if (++count == Guard::batch) flush();
      }
      ++tile;
    }
    if (count > 0) flush();
  }

  WinogradLayer layer_;
  Encoding<T, Value> encoding_;
  Filter filter_;
  std::optional<Guard> guard_;  // Unless Winograd was asked for by name.
  Epilogue<T> epilogue_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
