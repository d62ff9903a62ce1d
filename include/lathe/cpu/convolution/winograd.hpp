// A 3x3 or 5x5 convolution by Winograd's method: for a block of tiles, transform the input, multiply by the transformed
// filter once for each of the points, and transform back.
//
// Channels are in the lanes throughout. The image passes through small *strips* of floats, which is where padding,
// F16 and NCHW are dealt with.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "lathe/cpu/convolution/epilogue.hpp"
#include "lathe/cpu/convolution/gemm_weights.hpp"
#include "lathe/cpu/convolution/winograd_transforms.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// The outputs along a tile's side with which a layer is cheapest: 4, 2, or 1 for the plain product.
inline int best_winograd_tile(const ConvSpec& spec) {
  const bool forced = spec.algorithm == Algorithm::winograd;
  const std::int64_t channels = std::min(spec.input_channels, spec.output_channels);
  // With few channels the transforms cost more than they save.
  if (!forced && (spec.algorithm == Algorithm::direct || !spec.suits_winograd() || channels < 16)) return 1;

  // Without a hint, expect what most networks do: half the size for twice the channels.
  const Size2d size = spec.expected_size != 0 ? spec.expected_size : std::max<std::int64_t>(3584 / channels, 7);
  const std::int64_t taps = spec.window.size.h;
  const auto cost = [&](int m) {
    const auto points = static_cast<double>((m + taps - 1) * (m + taps - 1));
    // With 8 lanes, reading a weight takes as long as using it for 2 tiles, or for 8 once they pass 12 MB.
    const bool cached = points * static_cast<double>(spec.input_channels * spec.output_channels) <= 3e6;
    const double reading = (cached ? 0.25 : 1) * simd::lanes<float>;
    return points * (static_cast<double>(ceil_div(size.h, m) * ceil_div(size.w, m)) + reading);
  };
  const int best = taps == 3 && cost(4) <= cost(2) ? 4 : 2;
  return forced || cost(best) < cost(1) ? best : 1;
}

template <class T, class Layout>
class WinogradConv {
 public:
  static constexpr Algorithm algorithm = Algorithm::winograd;
  static constexpr Accumulation accumulation = Accumulation::full;

  WinogradConv(const ConvLayer<T>& layer, int tile)
      : tile_(tile),
        side_(tile + layer.weights.size.h - 1),
        inputs_(layer.spec.input_channels),
        outputs_(layer.spec.output_channels),
        weights_(side_ * side_, outputs_, inputs_),
        epilogue_(layer.weights) {
    side_ == 6 ? pack<6>(layer.weights) : pack<4>(layer.weights);
  }

  void run(Cpu& cpu, const ConvArguments<T>& call) const {
    const Size2d grid{ceil_div(call.window.h.output, tile_), ceil_div(call.window.w.output, tile_)};
    const std::int64_t tiles = call.batch * grid.h * grid.w;
    const std::int64_t points = side_ * side_;
    Launch launch(cpu, tile_ == 4 ? "winograd 4x4" : "winograd 2x2",
                  static_cast<double>(tiles * points) * static_cast<double>(inputs_ * outputs_));

    // Enough tiles to pay for reading the weights, and few enough for their transforms to stay in the second cache.
    Plan plan{.grid = grid};
    const std::int64_t depth = round_up(inputs_, lanes);
    const std::int64_t most_tiles =
        std::min(std::max<std::int64_t>(65536 / (points * depth), 4 * Dot::rows), 524288 / (points * depth));
    std::int64_t tile_parts = Partition::at_most(tiles, most_tiles, Dot::rows).parts();
    std::int64_t channel_parts = 1;
    // Large images are cut finer for more threads. Small ones would each read all the weights, and share those out.
    if (tile_parts < launch.workers() && outputs_ >= 32 * launch.workers()) channel_parts = launch.workers();
    while (!launch.balances(tile_parts * channel_parts)) ++tile_parts;
    plan.tiles = Partition(tiles, tile_parts, 2);
    plan.channels = Partition(outputs_, channel_parts, panel_width<Dot>);

    plan.input_stride = odd_lines(plan.tiles.largest() * depth);
    plan.product_stride = odd_lines(plan.tiles.largest() * chunk);
    plan.inputs = plan.scratch.template add<float>(points * plan.input_stride);
    plan.products = plan.scratch.template add<float>(points * plan.product_stride);
    plan.strip = plan.scratch.template add<float>(side_ * strip_stride);
    plan.planes = plan.scratch.template add<float>(lanes * strip_cells);
    launch.reserve(plan.scratch);
    launch.run(plan.tiles.parts() * plan.channels.parts(), [&](std::int64_t task, Scratch scratch) {
      run_task(call, plan, plan.tiles[task / plan.channels.parts()], plan.channels[task % plan.channels.parts()],
               scratch);
    });
  }

 private:
  using Dot = simd::FloatDot;
  using Element = typename T::storage;
  static constexpr int lanes = simd::lanes<float>;

  /// A strip has this many channels, and rows of this many cells, some of them room for a transposed vector to spill.
  static constexpr std::int64_t chunk = std::max<std::int64_t>(32, panel_width<Dot>);
  static constexpr std::int64_t strip_outputs = 32;
  static constexpr std::int64_t strip_cells = strip_outputs + 4 + lanes;
  static constexpr std::int64_t strip_stride = strip_cells * chunk + 16;

  struct Plan {
    Size2d grid;  ///< Tiles in an image.
    Partition tiles{}, channels{};
    std::int64_t input_stride = 0, product_stride = 0;
    ScratchPlan scratch{};
    Slot<float> inputs{}, products{}, strip{}, planes{};
  };

  /// Transforms the rows of the filter and then its columns, in double precision.
  template <int side>
  void pack(const Weights<T>& filter) {
    const std::int64_t taps = filter.size.h;
    std::vector<double> buffer(static_cast<std::size_t>((taps + 1) * inputs_));
    const Strided<double> lines{buffer.data(), inputs_};  // One for each row of the filter, and one for the result.
    const auto combine = [&](double* result, int point, const auto& tap) {
      std::fill_n(result, inputs_, 0.0);
      for (std::int64_t k = 0; k < taps; ++k) {
        const double factor = filter_factor<side>(point, k, taps);
        const auto* const values = tap(k);
        for (std::int64_t i = 0; factor != 0 && i < inputs_; ++i) result[i] += factor * static_cast<double>(values[i]);
      }
    };
    for (std::int64_t o = 0; o < outputs_; ++o) {
      for (int w = 0; w < side; ++w) {
        for (std::int64_t ky = 0; ky < taps; ++ky)
          combine(lines[ky], w, [&](std::int64_t kx) { return filter.channel(o) + (ky * taps + kx) * inputs_; });
        for (int h = 0; h < side; ++h) {
          combine(lines[taps], h, [&](std::int64_t ky) { return lines[ky]; });
          weights_.set(h * side + w, o, [&](std::int64_t i) { return lines[taps][i]; });
        }
      }
    }
  }

  /// Calls `visit(the first output, the first tile's index in the block, tiles)` for each strip of a block of tiles.
  template <class Visit>
  void for_each_strip(const Plan& plan, Range tiles, const Visit& visit) const {
    for (std::int64_t tile = tiles.begin; tile < tiles.end;) {
      const std::int64_t row = tile / plan.grid.w;
      const std::int64_t column = tile % plan.grid.w;
      const std::int64_t count = std::min({tiles.end - tile, plan.grid.w - column, strip_outputs / tile_});
      visit(Position{row / plan.grid.h, row % plan.grid.h * tile_, column * tile_, 0}, tile - tiles.begin, count);
      tile += count;
    }
  }

  void run_task(const ConvArguments<T>& call, const Plan& plan, Range tiles, Range channels, Scratch scratch) const {
    const std::int64_t depth = round_up(inputs_, lanes);
    const auto forward =
        side_ == 6 ? transform_squares<6, 6, Winograd<6>::input> : transform_squares<4, 4, Winograd<4>::input>;
    const auto back = side_ == 4   ? transform_squares<4, 2, Winograd<4>::output>
                      : tile_ == 4 ? transform_squares<6, 4, Winograd<6>::output>
                                   : transform_squares<6, 2, Winograd<6>::short_output>;
    float* const strip = scratch[plan.strip];

    for_each_strip(plan, tiles, [&](Position first, std::int64_t index, std::int64_t count) {
      for (; first.c < inputs_; first.c += chunk) {
        const std::int64_t width = std::min(chunk, inputs_ - first.c);
        read_strip(call, first, (count - 1) * tile_ + side_, width, strip);
        forward({strip, strip_stride, chunk, tile_ * chunk},
                {scratch[plan.inputs] + index * depth + first.c, side_ * plan.input_stride, plan.input_stride, depth},
                count, width, nullptr);
      }
    });

    for (std::int64_t channel = channels.begin; channel < channels.end; channel += chunk) {
      const std::int64_t width = std::min(chunk, channels.end - channel);
      for (std::int64_t point = 0; point < side_ * side_; ++point) {
        Product<Dot> p{.rows = tiles.size(),
                       .columns = width,
                       .result = {scratch[plan.products] + point * plan.product_stride, chunk}};
        for (std::int64_t b = 0; b < weights_.blocks().parts(); ++b) {
          const Range words = weights_.blocks()[b];
          weights_.bind(p, point, words, channel);
          p.left = {scratch[plan.inputs] + point * plan.input_stride + words.begin, depth};
          multiply<simd::Side::right>(p);
          p.partial = {p.result.data, chunk};
        }
      }
      for_each_strip(plan, tiles, [&](Position first, std::int64_t index, std::int64_t count) {
        back({scratch[plan.products] + index * chunk, side_ * plan.product_stride, plan.product_stride, chunk},
             {strip, strip_stride, chunk, tile_ * chunk}, count, width, epilogue_.bias() + channel);
        first.c = channel;
        write_strip(call, first, std::min(count * tile_, call.window.w.output - first.w), width, strip,
                    scratch[plan.planes]);
      });
    }
  }

  /// The cells under the outputs from `first` on, as [row][cell][channel].
  LATHE_KERNEL void read_strip(const ConvArguments<T>& call, Position first, std::int64_t cells, std::int64_t channels,
                               float* strip) const {
    const Image<const Element> x = call.x;
    const std::int64_t left = call.window.w.cell(first.w);
    const std::int64_t begin = std::clamp<std::int64_t>(-left, 0, cells);
    const std::int64_t end = std::clamp(call.window.w.input - left, begin, cells);
    for (std::int64_t r = 0; r < side_; ++r) {
      const Strided<float> line{strip + r * strip_stride, chunk};
      const std::int64_t row = call.window.h.cell(first.h) + r;
      const Range real{begin, row >= 0 && row < call.window.h.input ? end : begin};
      if (!real.empty())
        read_row(x, x.at({first.n, row, left + begin, first.c}), real.size(), channels, line.from(begin, 0));
      for (const Range padding : {Range{0, real.begin}, Range{real.end, cells}}) {
        for (std::int64_t i = padding.begin * chunk; i < padding.end * chunk; i += lanes)
          simd::store(line.data + i, simd::Floats(0.0F));
      }
    }
  }

  LATHE_INLINE static void read_row(const Image<const Element>& x, const Element* source, std::int64_t cells,
                                    std::int64_t channels, Strided<float> line) {
    if constexpr (std::same_as<Layout, NHWC>) {
      for (std::int64_t cell = 0; cell < cells; ++cell, source += x.strides.w) {
        simd::for_each_vector<float>(channels, [&](std::int64_t c, auto count) {
          simd::store(line[cell] + c, simd::load<float>(source + c, count));
        });
      }
    } else {
      for (std::int64_t c = 0; c < channels; c += lanes) {
        // Lanes past the last channel repeat it, and are never multiplied.
        const std::int64_t last = std::min<std::int64_t>(channels - c, lanes) - 1;
        const Strided<const Element> planes{source + c * x.strides.c, x.strides.c};
        const std::int64_t readable = x.readable(planes[last], cells);
        for (std::int64_t cell = 0; cell < cells; cell += lanes) {
          simd::Array<simd::Floats, lanes> square;
          if (readable - cell >= lanes && last == lanes - 1) {
            simd::unroll<lanes>([&](int i) { square[i] = simd::load<float>(planes[i] + cell); });
          } else {
            simd::Array<simd::Floats, lanes> edge;
            for (int i = 0; i < lanes; ++i)
              edge[i] = simd::load_up_to<float>(planes[std::min<std::int64_t>(i, last)] + cell, readable - cell);
            square = edge;
          }
          simd::transpose(square);
          simd::unroll<lanes>([&](int i) { simd::store(line[cell + i] + c, square[i]); });
        }
      }
    }
  }

  void write_strip(const ConvArguments<T>& call, Position first, std::int64_t cells, std::int64_t channels,
                   const float* strip, float* planes) const {
    constexpr bool nhwc = std::same_as<Layout, NHWC>;
    const auto finish = [&](Strided<const float> sums, const Position& p, std::int64_t rows, std::int64_t columns) {
      epilogue_.template finish<Layout>(
          {sums, call.residual.template matrix<Layout>(p), call.y.template matrix<Layout>(p), rows, columns, p.c});
    };
    for (const std::int64_t end = std::min(first.h + tile_, call.window.h.output); first.h < end;
         ++first.h, strip += strip_stride) {
      if constexpr (nhwc) {
        finish({strip, chunk}, first, cells, channels);
      } else {
        for (std::int64_t c = 0; c < channels; c += lanes) {
          to_planes(strip + c, cells, planes);
          finish({planes, strip_cells}, {first.n, first.h, first.w, first.c + c},
                 std::min<std::int64_t>(channels - c, lanes), cells);
        }
      }
    }
  }

  LATHE_KERNEL static void to_planes(const float* line, std::int64_t cells, float* planes) {
    for (std::int64_t cell = 0; cell < cells; cell += lanes) {
      simd::Array<simd::Floats, lanes> square;
      simd::unroll<lanes>([&](int i) { square[i] = simd::load<float>(line + (cell + i) * chunk); });
      simd::transpose(square);
      simd::unroll<lanes>([&](int i) { simd::store(planes + i * strip_cells + cell, square[i]); });
    }
  }

  std::int64_t tile_, side_;
  std::int64_t inputs_, outputs_;
  GemmWeights<Dot, simd::Side::right> weights_;
  Epilogue<T> epilogue_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
