// The inner loop of depthwise convolution, for both layouts.
//
// A tile is a line of outputs along the *sliding* axis, one vector wide: in NHWC it runs along a row with channels in
// the lanes, and in NCHW down the plane with a piece of a row in the lanes. Neighbouring outputs share most of their
// inputs, so each input is loaded once and meets every weight that applies to it. The window's other axis is a plain
// loop over *tracks*. Inputs are found through a table of pointers, in which padding is just another place.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/base/carry.hpp"
#include "lathe/cpu/kernels/base/epilogue.hpp"
#include "lathe/cpu/kernels/base/lookahead.hpp"
#include "lathe/simd/dot.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// The window along the sliding axis, as the kernel sees it. {1, 1} serves any window, with a track for each tap.
struct Slide {
  int size = 1, stride = 1;

  /// The inputs that a track of a tile reads.
  constexpr int cells(int outputs) const { return (outputs - 1) * stride + size; }

  /// Whether its kernel can take a last word of one track. Square windows of an even size never have one.
  template <class Taps>
  constexpr bool has_lone_tracks() const {
    return Taps::loads_lone_taps && size % 2 == 1;
  }

  friend constexpr bool operator==(const Slide&, const Slide&) = default;
};

inline constexpr std::array slides{Slide{1, 1}, Slide{3, 1}, Slide{3, 2}, Slide{4, 1},
                                   Slide{4, 2}, Slide{5, 1}, Slide{5, 2}, Slide{7, 1}};

/// One register of sums.
template <class Taps>
using SumsOf = std::remove_extent_t<decltype(Taps::Sums::values)>;

/// Equally spaced tiles: along a row in NHWC, from plane to plane in NCHW.
template <class T, class Taps, class Out>
struct DepthwiseTiles {
  static constexpr int bytes = Taps::outputs * Taps::width * sizeof(typename T::storage);
  static constexpr int lines = ceil_div(bytes, 64);

  /// [track / depth][cell][track % depth], for the first vector of tile 0.
  const typename T::storage* const* table = nullptr;
  std::int64_t words = 0;        ///< Tracks, counted in steps of `Taps::taps_per_word`.
  bool lone_last = false;        ///< Whether the last word has one track, and `Taps` loads that alone.
  std::int64_t weight_step = 0;  ///< From one vector's weights to the next in NHWC, from one tile's in NCHW.

  /// NHWC: [vector][word][tap][lane][track % depth]. NCHW: [tile][word][tap][track % depth].
  const typename Taps::Weight* weights = nullptr;
  const typename Taps::Sum* bias = nullptr;

  std::int64_t length = 0;  ///< Along the lanes. Unless it is under one vector, nothing past it is touched.
  int outputs = 0;          ///< Along the sliding axis.
  Range tiles{};
  std::int64_t input_step = 0, result_step = 0;

  Strided<Out> result{};  ///< Of the tile `tiles.begin`, with a row for each output.
  const Bounds<float>* clamp = nullptr;

  /// In NCHW, and optional: the input and the output of the planes that come next. Each takes `lines` steps a tile.
  simd::Array<Lookahead, 2>* next_planes = nullptr;
};

template <class Layout, int size, int stride, class T, class Taps, class Out>
LATHE_KERNEL void slide_tiles(const DepthwiseTiles<T, Taps, Out>& arguments) {
  using Sum = typename Taps::Sum;
  using Sums = SumsOf<Taps>;
  using Operand = decltype(Taps::broadcast(nullptr));
  constexpr bool nhwc = std::same_as<Layout, NHWC>;
  constexpr int lanes = Sums::size;
  constexpr int vectors = Taps::width / lanes;
  constexpr int cells = Slide{size, stride}.cells(Taps::outputs);
  constexpr int tap_values = Taps::taps_per_word * (nhwc ? Taps::width : 1);
  const DepthwiseTiles<T, Taps, Out> t = arguments;  // A copy that no store can alias.
  const std::int64_t last = std::max<std::int64_t>(t.length - Taps::width, 0);

  for (std::int64_t tile = t.tiles.begin; tile < t.tiles.end; ++tile) {
    for (std::int64_t start = 0; start < t.length; start += Taps::width) {
      const std::int64_t i = std::min(start, last);  // The last vector steps back over the one before it.
      const std::int64_t offset = tile * t.input_step + i;
      const auto* weights = t.weights + (nhwc ? start / Taps::width : tile) * t.weight_step;

      if (!nhwc && stride == 1 && t.next_planes != nullptr) {
        auto inputs = (*t.next_planes)[0];
        auto outputs = (*t.next_planes)[1];
        simd::unroll<DepthwiseTiles<T, Taps, Out>::lines>([&](int /*line*/) {
          inputs.template advance<1>();
          outputs.template advance<1>();
        });
        *t.next_planes = {inputs, outputs};
      }

      simd::Array<typename Taps::Sums, Taps::outputs> sums;
      const auto each = [&](const auto& body) LATHE_INLINE_BODY {
        simd::unroll<Taps::outputs * vectors>(
            [&](int k) { body(sums[k / vectors][k % vectors], k / vectors, k % vectors * lanes); });
      };
      const Sum* bias = t.bias + (nhwc ? i : tile);
      each([&](Sums& sum, int /*output*/, int lane) {
        if (nhwc && lane == 0 && !simd::are_half_sums<Sums>) bias = simd::register_barrier_arm(bias);
        sum = nhwc ? simd::load_sums<Sums>(bias + lane) : Sums(*bias);
      });

      const auto* table = t.table;
      const auto add_word = [&]<int tracks>(simd::Constant<tracks>) LATHE_INLINE_BODY {
        simd::Array<Operand, size> w;
        simd::unroll<size>([&](int tap) {
          w[tap] = nhwc ? Taps::load_weights(weights + tap * tap_values) : Taps::broadcast(weights + tap * tap_values);
        });
        constexpr bool in_pairs = Taps::taps_per_word == 1 && simd::vector_bytes == 16;
        simd::Array<const typename T::storage*, 2> pair{};
        const auto load = [&](int cell) LATHE_INLINE_BODY {
          const bool paired = in_pairs && (cell | 1) < cells;
          if (paired && cell % 2 == 0) pair = simd::load_two_addresses(table + cell);
          simd::Array<const typename T::storage*, tracks> sources;
          simd::unroll<tracks>(
              [&](int d) { sources[d] = (paired ? pair[cell % 2] : table[cell * Taps::taps_per_word + d]) + offset; });
          return Taps::load(sources);
        };
        // Where registers allow, each input is loaded one step early, so that an in-order core does not wait for it.
        constexpr int ahead = simd::registers == 32 && size < 7 ? 1 : 0;
        simd::Array<Operand, 2> inputs;
        if constexpr (ahead > 0) inputs[0] = load(0);
        simd::unroll<cells>([&](auto cell) {
          if (cell + ahead < cells) inputs[(cell + ahead) % 2] = load(cell + ahead);
          const Operand x = inputs[cell % 2];
          // The outputs whose windows hold the cell.
          constexpr int lowest = std::max(decltype(cell)::value - size + stride, 0) / stride;
          constexpr int highest = std::min(decltype(cell)::value / stride, Taps::outputs - 1);
          simd::unroll<highest - lowest + 1>(
              [&](int k) { Taps::multiply_add(sums[highest - k], x, w[cell - (highest - k) * stride]); });
        });
        table += cells * Taps::taps_per_word;
        weights += size * tap_values;
      };
      constexpr bool has_lone = Slide{size, stride}.has_lone_tracks<Taps>();
      const bool lone = has_lone && t.lone_last;
      std::int64_t word = lone ? 1 : 0;
      if constexpr (size == 1 && std::is_same_v<Sums, simd::Floats>) {
        if (t.words > most_float_terms) [[unlikely]] {
          simd::Array<double, Taps::outputs * Taps::width> totals{};
          simd::Array<float, Taps::outputs * Taps::width> block;
          while (word < t.words) {
            for (const std::int64_t end = std::min(word + most_float_terms, t.words); word < end; ++word) {
              keep_rolled();
              add_word(simd::Constant<1>{});
            }
            each([&](auto& sum, int output, int lane) { simd::store(&block[output * Taps::width + lane], sum); });
            carry_block(totals.values, block.values, Taps::outputs * Taps::width, word == t.words);
            each(
                [&](auto& sum, int output, int lane) { sum = simd::load<float>(&block[output * Taps::width + lane]); });
          }
        }
      }
      for (; word < t.words; ++word) {
        keep_rolled();
        add_word(simd::Constant<Taps::taps_per_word>{});
      }
      if constexpr (has_lone) {
        if (lone) add_word(simd::Constant<1>{});
      }

      if constexpr (FloatType<T>) {
        if (t.clamp != nullptr) {
          each([lower = Sums(t.clamp->lower), upper = Sums(t.clamp->upper)](auto& sum, int /*output*/, int /*lane*/) {
            sum = simd::clamp(sum, lower, upper);
          });
        }
      }
      Out* row = t.result.data + (tile - t.tiles.begin) * t.result_step + i;
      const auto store = [&](int outputs) LATHE_INLINE_BODY {
        simd::unroll<Taps::outputs>([&](int output) {
          if (output >= outputs) return;
          row = simd::register_barrier_arm(output > 0 ? row + t.result.stride : row);
          simd::unroll<vectors>([&](int v) { simd::store(row + v * lanes, sums[output][v]); });
        });
      };
      // Beside narrow vectors' stores, the tests would count.
      vectors > 1 && simd::vector_bytes == 16 && t.outputs == Taps::outputs ? store(Taps::outputs) : store(t.outputs);
    }
  }
}

template <class Layout, class T, class Taps, class Out>
[[gnu::noinline]] void slide_tiles(Slide slide, const DepthwiseTiles<T, Taps, Out>& tiles) {
  simd::unroll<slides.size()>([&](auto i) {
    constexpr Slide known = slides[decltype(i)::value];
    if (slide == known) slide_tiles<Layout, known.size, known.stride>(tiles);
  });
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
