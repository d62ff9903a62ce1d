// A float convolution in NHWC whose groups have a few channels, as in ResNeXt and RegNet. Each patch meets so few
// weights that packing it would take as long as multiplying it. So a tile reads the cells where they lie, through a
// table that serves all groups.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/base/carry.hpp"
#include "lathe/cpu/kernels/base/epilogue.hpp"
#include "lathe/cpu/kernels/conv/gemm_plan.hpp"
#include "lathe/cpu/kernels/conv/patch_table.hpp"
#include "lathe/cpu/kernels/gemm/scheme.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// It broadcasts each input, which is slow where a product can multiply by a lane. With wide tiles it gains only on
/// groups of up to 16 channels, and a convolution's code is at its largest.
template <class T, class Layout>
inline constexpr bool has_small_groups =
    std::same_as<T, F32> && std::same_as<Layout, NHWC> && simd::FloatDot::span == 1 && !wide_tiles;

class SmallGroupsConv {
 public:
  static constexpr Algorithm algorithm = Algorithm::direct;
  static constexpr Accumulation accumulation = Accumulation::full;

  /// Larger groups pay for their packing.
  static bool suits(const ConvSpec& spec) {
    const std::int64_t taps = spec.window.size.h * spec.window.size.w;
    return spec.groups > 1 && taps > 1 && taps <= 49 &&
           std::max(spec.input_channels, spec.output_channels) <= 32 * spec.groups;
  }

  LATHE_COMPACT explicit SmallGroupsConv(const ConvLayer<F32>& layer)
      : inputs_(layer.weights.size.i),
        depth_(layer.weights.depth()),
        vectors_(layer.spec.groups * ceil_div(layer.weights.size.o / layer.spec.groups, lanes)),
        places_(vectors_ + 1),
        weights_(round_up(vectors_, 2) * lanes * depth_),
        padding_(layer.spec.input_channels),
        epilogue_(layer.weights) {
    const std::int64_t outputs = layer.weights.size.o / layer.spec.groups;
    for (std::int64_t o = 0, v = -1; o < layer.weights.size.o; ++o) {
      const std::int64_t lane = o % outputs % lanes;
      if (lane == 0) places_[++v] = {o / outputs * inputs_, o};
      for (std::int64_t k = 0; k < depth_; ++k) {
        keep_rolled();
        weights_[((v / 2 * depth_ + k) * 2 + v % 2) * lanes + lane] = layer.weights.channel(o)[k];
      }
    }
    places_[vectors_] = {places_[vectors_ - 1].input, layer.weights.size.o};
  }

  LATHE_COMPACT void run(Cpu& cpu, const ConvArguments<F32>& call) const {
    const std::int64_t all_pixels = call.batch * call.window.outputs();
    Launch launch(cpu, "small groups",
                  static_cast<double>(all_pixels) * static_cast<double>(vectors_ * lanes * depth_));
    const std::int64_t strip = strip_pixels<NHWC>(call);
    const Partition pixels = Partition::at_most(strip, 10 * rows, rows);
    const std::int64_t pixel_tasks = all_pixels / strip * pixels.parts();
    const Partition vectors = split_axis(launch.workers(), pixel_tasks, vectors_, vectors_ + 1, 2);

    ScratchPlan plan;
    const auto table = plan.add<const void*>(pixels.largest() * call.window.taps() + rows);
    const auto sums = plan.add<float>(pixels.largest() * sums_stride);
    launch.reserve(plan);
    launch.run(pixel_tasks * vectors.parts(), [&](std::int64_t task, Scratch scratch) {
      const std::int64_t part = task / vectors.parts();
      const Range some = pixels[part % pixels.parts()];
      const std::int64_t origin = part / pixels.parts() * strip;
      run_task(call, {origin + some.begin, origin + some.end}, vectors[task % vectors.parts()], scratch[table],
               scratch[sums]);
    });
  }

 private:
  /// A tile has so many pixels, and two vectors.
  static constexpr int rows = simd::FloatDot::rows;
  static constexpr int lanes = simd::lanes<float>;
  /// The vectors whose sums are finished together.
  static constexpr std::int64_t batch = 8;
  static constexpr std::int64_t sums_stride = batch * lanes;

  /// A vector's first input and output channel. Lanes past its group's end are overwritten by the next vector's.
  struct Place {
    std::int64_t input, output;
  };

  LATHE_COMPACT void run_task(const ConvArguments<F32>& call, Range pixels, Range vectors, const void** table,
                              float* sums) const {
    using Scheme = SchemeFor<F32>;
    const PatchBlock<Scheme> block{call.x, call.window, inputs_, {}, pixels, {}};
    PatchTable<Scheme>::fill(block, table, padding_.data());
    // The rows that fill the last tile read the next tap's cells, and after the last tap these.
    std::fill_n(table + pixels.size() * call.window.taps(), rows, padding_.data());
    Position first = block.first_pixel();
    const Place* const places = places_.data();
    for (std::int64_t begin = vectors.begin; begin < vectors.end; begin += batch) {
      const std::int64_t end = std::min(begin + batch, vectors.end);
      first.c = places[begin].output;
      for (std::int64_t v = begin; v < end; v += 2) {
        float* const own = sums + (places[v].output - first.c);
        places[v].input == places[v + 1].input ? multiply<true>(table, pixels.size(), v, own)
                                               : multiply<false>(table, pixels.size(), v, own);
      }
      epilogue_.finish<NHWC>({{sums, sums_stride},
                              call.residual.matrix<NHWC>(first),
                              call.y.matrix<NHWC>(first),
                              pixels.size(),
                              places[end].output - first.c,
                              first.c});
    }
  }

  /// The vector `v` and the next one, which may be of the same group, for all pixels of the table.
  template <bool one_group>
  LATHE_KERNEL void multiply(const void* const* table, std::int64_t pixels, std::int64_t v, float* sums) const {
    const Place first = places_.data()[v];
    const Place second = places_.data()[v + 1];
    const std::int64_t inputs = inputs_;
    const std::int64_t block = most_float_terms / inputs * inputs * 2 * lanes;
    const float* const end = weights_.data() + (v + 2) * lanes * depth_;
    for (std::int64_t pixel = 0; pixel < pixels; pixel += rows, sums += rows * sums_stride) {
      simd::Array<simd::Floats, 2 * rows> totals;
      simd::unroll<2 * rows>(
          [&](int i) { totals[i] = simd::load<float>(epilogue_.bias() + (i % 2 == 0 ? first : second).output); });
      const void* const* tap = table + pixel;
      for (const float* weights = end - 2 * lanes * depth_; weights != end;) {
        simd::Array<simd::Floats, 2 * rows> tile;
        simd::unroll<2 * rows>([&](int i) { tile[i] = simd::Floats(0); });
        for (const float* const stop = weights + std::min<std::int64_t>(block, end - weights); weights != stop;
             tap += pixels) {
          simd::Array<const float*, rows> cells;
          simd::unroll<rows>([&](int r) { cells[r] = static_cast<const float*>(tap[r]); });
          for (std::int64_t c = first.input; c < first.input + inputs; ++c, weights += 2 * lanes) {
            keep_rolled();
            const simd::Array<simd::Floats, 2> b{simd::load<float>(weights), simd::load<float>(weights + lanes)};
            simd::unroll<2 * rows>([&](int i) {
              const simd::Floats a(cells[i / 2][one_group || i % 2 == 0 ? c : c + inputs]);
              tile[i] = simd::fma(a, b[i % 2], tile[i]);
            });
          }
        }
        simd::unroll<2 * rows>([&](int i) { totals[i] += tile[i]; });
      }
      simd::unroll<2 * rows>(
          [&](int i) { simd::store(sums + i / 2 * sums_stride + i % 2 * (second.output - first.output), totals[i]); });
    }
  }

  std::int64_t inputs_;  // Of a group.
  std::int64_t depth_;
  std::int64_t vectors_;
  Packed<Place> places_;
  Packed<float> weights_;  // [pair of vectors][tap][input][vector][lane]
  Packed<float> padding_;
  Epilogue<F32> epilogue_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
