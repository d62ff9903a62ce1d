// A 3x3 or 5x5 convolution by Winograd's method: for a block of tiles, transform the input, multiply by the transformed
// filter once for each of the points, and transform back.
//
// Channels are in the lanes throughout. The image passes through small *strips* of GEMM's words, which is where
// padding, the element type and NCHW are dealt with. With a dilation, that many tiles lie interleaved along a row. They
// go together as a *comb*; without one, a comb is a tile.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/base/epilogue.hpp"
#include "lathe/cpu/kernels/conv/patch_block.hpp"
#include "lathe/cpu/kernels/conv/winograd_plan.hpp"
#include "lathe/cpu/kernels/gemm/packed_weights.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T, class Layout>
class WinogradConv {
 public:
  static constexpr Algorithm algorithm = Algorithm::winograd;
  static constexpr Accumulation accumulation = Accumulation::full;

  LATHE_COMPACT WinogradConv(const ConvLayer<T>& layer, int tile)
      : tile_(tile),
        side_(tile + layer.weights.size.h - 1),
        dilation_(layer.spec.window.dilation),
        inputs_(layer.spec.input_channels),
        outputs_(layer.spec.output_channels),
        input_words_(round_up(ceil_div(inputs_, Dot::values_per_word), lanes)),
        strip_combs_(std::max<std::int64_t>(32 / (tile_ * dilation_.w), 1)),
        strip_cells_(cells_under(strip_combs_) + lanes),
        strip_stride_(strip_cells_ * chunk + 16),
        encoding_{layer.spec.quantization.input.zero_point},
        weights_(ceil_div(outputs_, chunk) * side_ * side_, chunk, inputs_),
        epilogue_(layer.weights, 0) {
    pack(layer.weights, side_ == 6 ? filter_factor<6> : filter_factor<4>);
  }

  LATHE_COMPACT void run(Cpu& cpu, const ConvArguments<T>& call) const {
    const std::int64_t teeth = dilation_.w;
    const Size2d grid{winograd_tiles(call.window.h.output, tile_, dilation_.h),
                      ceil_div(call.window.w.output, tile_ * teeth)};
    const std::int64_t combs = call.batch * grid.h * grid.w;
    const std::int64_t points = side_ * side_;
    Launch launch(cpu, tile_ == 4 ? "winograd 4x4" : "winograd 2x2",
                  static_cast<double>(combs * teeth * points) * static_cast<double>(inputs_ * outputs_));

    // Enough tiles to pay for reading the weights, and few enough for their transforms to stay in the second cache.
    Plan plan{.grid = grid};
    const std::int64_t tile_words = points * input_words_;
    const std::int64_t most_tiles =
        std::min(std::max<std::int64_t>(65536 / tile_words, 4 * Dot::rows), 524288 / tile_words);
    std::int64_t comb_parts = Partition::at_most(combs, most_tiles / teeth, teeth > 1 ? 1 : Dot::rows).parts();
    std::int64_t channel_parts = 1;
    // Large images are cut finer for more threads. Small ones would each read all the weights, and share those out.
    if (comb_parts < launch.workers() && outputs_ >= 32 * launch.workers()) channel_parts = launch.workers();
    while (!launch.balances(comb_parts * channel_parts)) ++comb_parts;
    plan.combs = Partition(combs, comb_parts, teeth > 1 ? 1 : 2);
    plan.channels = Partition(outputs_, channel_parts, chunk);

    plan.input_stride = odd_lines(plan.combs.largest() * teeth * input_words_);
    plan.product_stride = odd_lines(plan.combs.largest() * teeth * chunk);
    plan.inputs = plan.scratch.template add<Word>(points * plan.input_stride);
    plan.products = plan.scratch.template add<Word>(points * plan.product_stride);
    plan.strip = plan.scratch.template add<Word>(side_ * strip_stride_);
    plan.planes = plan.scratch.template add<Word>(lanes * strip_cells_);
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
  using Dot = simd::DotFor<T>;
  using Element = typename T::storage;
  using Value = typename Dot::Activation;
  using Word = typename Dot::Word;
  static constexpr int lanes = simd::lanes<Word>;

  /// The words in a cell of a strip.
  static constexpr std::int64_t chunk = std::max<std::int64_t>(32, panel_width<Dot>);

  struct Plan {
    Size2d grid;  ///< Combs in an image.
    Partition combs{}, channels{};
    std::int64_t input_stride = 0, product_stride = 0;
    ScratchPlan scratch{};
    Slot<Word> inputs{}, products{}, strip{}, planes{};
  };

  /// Transforms the rows of the filter and then its columns, in double precision.
  LATHE_COMPACT void pack(const Weights<T>& filter, decltype(&filter_factor<4>) factor_of) {
    constexpr double scale = FloatType<T> ? 1 : 1 << Winograd<4>::integer_shift;
    const std::int64_t taps = filter.size.h;
    const std::int64_t length = round_up(inputs_, combined_block);
    Packed<typename Weights<T>::Value> result(length);
    Packed<double> buffer((taps * taps + taps) * length + side_ * taps);
    // A line for each cell of the filter, and for each of its rows.
    const Strided<double> cells{buffer.data(), length};
    const Strided<double> rows = cells.from(taps * taps, 0);
    const Strided<double> factors{rows[taps], taps};
    for (std::int64_t i = 0; i < side_ * taps; ++i) factors.data[i] = factor_of(i / taps, i % taps, taps);

    for (std::int64_t o = 0; o < outputs_; ++o) {
      for (std::int64_t cell = 0; cell < taps * taps; ++cell) {
        const auto* const values = filter.channel(o) + cell * inputs_;
        double* const line = cells[cell];
        for (std::int64_t i = 0; i < inputs_; ++i) line[i] = scale * static_cast<double>(values[i]);
      }
      for (int w = 0; w < side_; ++w) {
        for (std::int64_t ky = 0; ky < taps; ++ky) combine_lines(rows[ky], cells.from(ky * taps, 0), factors[w], taps);
        for (int h = 0; h < side_; ++h) {
          combine_lines(result.data(), rows, factors[h], taps);
          weights_.set((o / chunk * side_ + h) * side_ + w, o % chunk, result.data());
        }
      }
    }
  }

  static constexpr int combined_block = 8;

  /// The sum of `count` whole lines, each times its factor. Blocks of a fixed size are what gcc -O2 will vectorise.
  template <class Out>
  LATHE_KERNEL static void combine_lines(Out* result, Strided<const double> lines, const double* factors,
                                         std::int64_t count) {
    for (std::int64_t first = 0; first < lines.stride; first += combined_block) {
      simd::Array<double, combined_block> sums{};
      for (std::int64_t k = 0; k < count; ++k) {
        keep_rolled();
        simd::unroll<combined_block>([&](int i) { sums[i] += factors[k] * lines[k][first + i]; });
      }
      simd::unroll<combined_block>([&](int i) { result[first + i] = static_cast<Out>(sums[i]); });
    }
  }

  /// The input cells that some neighbouring combs read in a row.
  std::int64_t cells_under(std::int64_t combs) const { return ((combs - 1) * tile_ + side_) * dilation_.w; }

  /// One tooth of each comb in a strip.
  template <class Cell>
  TileCells<Cell> teeth_of(Cell* strip, std::int64_t tooth) const {
    return {strip + tooth * chunk, strip_stride_, dilation_.w * chunk, tile_ * dilation_.w * chunk};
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
    const std::int64_t phase = row % dilation_.h;
    return {{combs.begin / plan.grid.w / plan.grid.h, (row - phase) * tile_ + phase, column * tile_ * dilation_.w, 0},
            std::min(std::min(combs.size(), plan.grid.w - column), strip_combs_)};
  }

  /// Calls `visit(the first output, the first tile's index in the block, combs)` for each strip of a block of combs.
  template <class Visit>
  void for_each_strip(const Plan& plan, Range combs, const Visit& visit) const {
    for (std::int64_t comb = combs.begin; comb < combs.end;) {
      const Strip strip = first_strip(plan, {comb, combs.end});
      visit(strip.first, (comb - combs.begin) * dilation_.w, strip.combs);
      comb += strip.combs;
    }
  }

  auto forward() const {
    if constexpr (FloatType<T>) {
      if (side_ == 6) return transform_tiles<6, 6, float, Winograd<6>::input, Word>;
    }
    return transform_tiles<4, 4, Value, Winograd<4>::input<simd::Vec<Value>>, Word>;
  }

  auto backward() const {
    if constexpr (FloatType<T>) {
      if (tile_ == 4) return transform_tiles<6, 4, float, Winograd<6>::output, Word>;
      if (side_ == 6) return transform_tiles<6, 2, float, Winograd<6>::short_output, Word>;
    }
    using Wrapping = std::conditional_t<FloatType<T>, float, std::uint32_t>;
    return transform_tiles<4, 2, Wrapping, Winograd<4>::output<simd::Vec<Wrapping>>, Word>;
  }

  void transform_inputs(const ConvArguments<T>& call, const Plan& plan, Range combs, Scratch scratch) const {
    Word* const strip = scratch[plan.strip];
    for_each_strip(plan, combs, [&](Position first, std::int64_t index, std::int64_t count) {
      for (; first.c < inputs_; first.c += chunk * Dot::values_per_word) {
        const std::int64_t channels = std::min(chunk * Dot::values_per_word, inputs_ - first.c);
        read_strip(call, first, cells_under(count), channels, strip);
        for (std::int64_t tooth = 0; tooth < dilation_.w; ++tooth) {
          forward()(teeth_of<const Word>(strip, tooth),
                    {scratch[plan.inputs] + (index + tooth) * input_words_ + first.c / Dot::values_per_word,
                     side_ * plan.input_stride, plan.input_stride, dilation_.w * input_words_},
                    count, ceil_div(channels, Dot::values_per_word), nullptr);
        }
      }
    });
  }

  void make_outputs(const ConvArguments<T>& call, const Plan& plan, Range combs, Range channels,
                    Scratch scratch) const {
    for (std::int64_t point = 0; point < side_ * side_; ++point) {
      Product<Dot> p{.rows = combs.size() * dilation_.w,
                     .columns = channels.size(),
                     .result = {scratch[plan.products] + point * plan.product_stride, chunk}};
      for (std::int64_t b = 0; b < weights_.blocks().parts(); ++b) {
        const Range words = weights_.blocks()[b];
        weights_.bind(p, channels.begin / chunk * side_ * side_ + point, words, 0);
        p.left = {scratch[plan.inputs] + point * plan.input_stride + words.begin, input_words_};
        multiply<simd::Side::right>(p);
        p.partial = {p.result.data, chunk};
      }
    }
    Word* const strip = scratch[plan.strip];
    for_each_strip(plan, combs, [&](Position first, std::int64_t index, std::int64_t count) {
      for (std::int64_t tooth = 0; tooth < dilation_.w; ++tooth) {
        backward()({scratch[plan.products] + (index + tooth) * chunk, side_ * plan.product_stride, plan.product_stride,
                    dilation_.w * chunk},
                   teeth_of(strip, tooth), count, channels.size(), epilogue_.bias() + channels.begin);
      }
      first.c = channels.begin;
      write_strip(call, first, std::min(count * tile_ * dilation_.w, call.window.w.output - first.w), channels.size(),
                  strip, scratch[plan.planes]);
    });
  }

  /// The cells under the outputs from `first` on, as [row][cell][channel].
  LATHE_KERNEL void read_strip(const ConvArguments<T>& call, Position first, std::int64_t cells, std::int64_t channels,
                               Word* strip) const {
    const Image<const Element> x = call.x;
    const std::int64_t left = call.window.w.cell(first.w);
    const auto [begin, end] = call.window.w.real_among(first.w, cells);
    for (std::int64_t r = 0; r < side_; ++r) {
      const Strided<Word> line{strip + r * strip_stride_, chunk};
      const std::int64_t row = call.window.h.cell(first.h, r);
      const Range real{begin, row >= 0 && row < call.window.h.input ? end : begin};
      if (!real.empty())
        read_row(x, x.at({first.n, row, left + begin, first.c}), real.size(), channels, line.from(begin, 0));
      for (const Range padding : {Range{0, real.begin}, Range{real.end, cells}}) {
        for (std::int64_t i = padding.begin * chunk; i < padding.end * chunk; i += lanes) {
          keep_rolled();
          simd::store(line.data + i, simd::Vec<Word>(Word{0}));
        }
      }
    }
  }

  LATHE_INLINE void read_row(const Image<const Element>& x, const Element* source, std::int64_t cells,
                             std::int64_t channels, Strided<Word> line) const {
    const auto encode = encoding_.function();
    if constexpr (std::same_as<Layout, NHWC>) {
      for (std::int64_t cell = 0; cell < cells; ++cell, source += x.strides.w) {
        simd::for_each_vector<Value>(channels, [&](std::int64_t c, auto count) {
          keep_rolled();
          simd::store_bits(line[cell] + c / Dot::values_per_word, encode(simd::load<Value>(source + c, count)));
        });
      }
    } else {
      constexpr int height = simd::lanes<Value>;
      // The words of a row of the square, from the cells that `load(plane)` gives.
      const auto words = [&](int row, const auto& load) {
        if constexpr (FloatType<T>) {
          return load(row);
        } else {
          const simd::Ints pairs = (load(2 * row) & simd::Ints(0xffff)) | (load(2 * row + 1) << 16);
          return simd::cast<float>(encode(simd::cast<Value>(pairs)));
        }
      };
      for (std::int64_t c = 0; c < channels; c += height) {
        // Lanes past the last channel repeat it, and meet a weight of zero or none.
        const std::int64_t last = std::min<std::int64_t>(channels - c, height) - 1;
        const Strided<const Element> planes{source + c * x.strides.c, x.strides.c};
        const std::int64_t readable = x.readable(planes[last], cells);
        for (std::int64_t cell = 0; cell < cells; cell += lanes) {
          simd::Array<simd::Floats, lanes> square;
          if (readable - cell >= lanes && last == height - 1) {
            simd::unroll<lanes>([&](int i) {
              square[i] = words(i, [&](int plane) { return simd::load<Word>(planes[plane] + cell); });
            });
          } else {
            simd::Array<simd::Floats, lanes> edge;
            for (int i = 0; i < lanes; ++i) {
              edge[i] = words(i, [&](std::int64_t plane) {
                return simd::load_up_to<Word>(planes[std::min(plane, last)] + cell, readable - cell);
              });
            }
            square = edge;
          }
          simd::transpose(square);
          simd::unroll<lanes>([&](int i) { simd::store_bits(line[cell + i] + c / Dot::values_per_word, square[i]); });
        }
      }
    }
  }

  void write_strip(const ConvArguments<T>& call, Position first, std::int64_t cells, std::int64_t channels,
                   const Word* strip, Word* planes) const {
    constexpr bool nhwc = std::same_as<Layout, NHWC>;
    const auto finish = [&](Strided<const Word> sums, const Position& p, std::int64_t rows, std::int64_t columns) {
      epilogue_.template finish<Layout>(
          {sums, call.residual.template matrix<Layout>(p), call.y.template matrix<Layout>(p), rows, columns, p.c});
    };
    for (const std::int64_t end = std::min(first.h + tile_ * dilation_.h, call.window.h.output); first.h < end;
         first.h += dilation_.h, strip += strip_stride_) {
      if constexpr (nhwc) {
        finish({strip, chunk}, first, cells, channels);
      } else {
        for (std::int64_t c = 0; c < channels; c += lanes) {
          to_planes(strip + c, cells, {planes, strip_cells_});
          finish({planes, strip_cells_}, {first.n, first.h, first.w, first.c + c},
                 std::min<std::int64_t>(channels - c, lanes), cells);
        }
      }
    }
  }

  LATHE_KERNEL static void to_planes(const Word* line, std::int64_t cells, Strided<Word> planes) {
    for (std::int64_t cell = 0; cell < cells; cell += lanes) {
      simd::Array<simd::Floats, lanes> square;
      simd::unroll<lanes>([&](int i) { square[i] = simd::load<float>(line + (cell + i) * chunk); });
      simd::transpose(square);
      simd::unroll<lanes>([&](int i) { simd::store(planes[i] + cell, square[i]); });
    }
  }

  std::int64_t tile_, side_;
  Size2d dilation_;
  std::int64_t inputs_, outputs_, input_words_;
  std::int64_t strip_combs_, strip_cells_, strip_stride_;  // A row has room for a transposed vector to spill.
  Encoding<T, Dot> encoding_;
  GemmWeights<Dot, simd::Side::right> weights_;  // A matrix for each chunk and point, in the order of use.
  Epilogue<T> epilogue_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
