#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/base/image.hpp"
#include "lathe/cpu/kernels/depthwise/tiles.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// A depthwise filter, cut into tracks and packed as `DepthwiseTiles` describes.
template <class T, class Layout, class Taps>
struct DepthwiseFilter {
  using Element = typename T::storage;
  static constexpr bool nhwc = std::same_as<Layout, NHWC>;

  /// Where a track starts in the window.
  struct Tap {
    std::int64_t ky, kx;
  };

  std::int64_t channels, multiplier;
  Size2d size;
  Slide slide;
  /// Between a tile's outputs along the sliding axis. Outputs that are a dilation apart share their inputs.
  std::int64_t spacing = 1;
  std::int64_t tracks, words;
  Element padding;
  Epilogue<T> epilogue;
  Packed<typename Taps::Weight> weights;

  LATHE_COMPACT explicit DepthwiseFilter(const ConvLayer<T>& layer)
      : channels(layer.spec.output_channels),
        multiplier(channels / layer.spec.input_channels),
        size(layer.spec.window.size),
        padding(static_cast<Element>(static_cast<Bias<T>>(layer.spec.quantization.input.zero_point))),
        epilogue(layer.weights, layer.spec.quantization.input.zero_point + Taps::template offset<Element>) {
    const auto sliding = [](const Size2d& both) { return nhwc ? both.w : both.h; };
    const std::int64_t stride = sliding(layer.spec.window.stride);
    const std::int64_t dilation = sliding(layer.spec.window.dilation);
    // A long window goes in equal pieces: 9 as 3 + 3 + 3.
    for (const Slide known : slides) {
      if (known.size > 1 && known.stride == stride && sliding(size) % known.size == 0 &&
          (dilation == 1 || stride == 1)) {
        slide = known;
        spacing = dilation;
      }
    }
    tracks = size.h * size.w / slide.size;
    words = ceil_div(tracks, Taps::taps_per_word);
    first_taps_ = Packed<Tap>(words * Taps::taps_per_word);
    const Size2d step = nhwc ? Size2d{1, slide.size} : Size2d{slide.size, 1};
    for (std::int64_t i = 0, across = size.w / step.w; i < words * Taps::taps_per_word; ++i) {
      const std::int64_t track = std::min(i, tracks - 1);
      first_taps_[i] = {track / across * step.h, track % across * step.w};
    }
    pack(layer.weights);
  }

  /// Tracks past the last, which fill a word, repeat it with weights of zero.
  Tap first_tap(std::int64_t track) const { return first_taps_.data()[track]; }

  /// Between the inputs that follow one another in a track.
  std::int64_t cell_step(const WindowAxis& sliding) const { return slide.size > 1 ? sliding.dilation : sliding.stride; }

  std::int64_t table_size() const { return words * Taps::taps_per_word * slide.cells(Taps::outputs); }

  /// For the tracks of some words, calls `locate(track)` for a function from a cell to its address, and fills the table
  /// with those.
  template <class Locate>
  void fill_table(const Element** table, Range some_words, const Locate& locate) const {
    const int cells = slide.cells(Taps::outputs);
    for (std::int64_t i = 0;
         i < some_words.size() * Taps::taps_per_word - (ends_alone(some_words) ? Taps::taps_per_word - 1 : 0); ++i) {
      const auto address = locate(some_words.begin * Taps::taps_per_word + i);
      const Element** const entries =
          table + i / Taps::taps_per_word * cells * Taps::taps_per_word + i % Taps::taps_per_word;
      for (int cell = 0; cell < cells; ++cell) {
        keep_rolled();
        entries[cell * Taps::taps_per_word] = address(cell);
      }
    }
  }

  /// The arguments of the kernel that belong to the filter, from one channel on. In NHWC that is channel 0.
  template <class Out>
  DepthwiseTiles<T, Taps, Out> tiles(const Element* const* table, Range some_words, std::int64_t channel) const {
    const std::int64_t word_values = slide.size * Taps::taps_per_word * (nhwc ? Taps::width : 1);
    return {.table = table,
            .words = some_words.size(),
            .lone_last = ends_alone(some_words),
            .weight_step = words * word_values,
            .weights = weights.data() + (channel * words + some_words.begin) * word_values,
            .bias = epilogue.bias() + channel};
  }

 private:
  bool ends_alone(Range some_words) const {
    return slide.has_lone_tracks<Taps>() && tracks == (some_words.end - 1) * Taps::taps_per_word + 1;
  }

  [[gnu::noinline]] void pack(const Weights<T>& source) {
    constexpr std::int64_t width = nhwc ? Taps::width : 1;
    weights = Packed<typename Taps::Weight>(round_up(channels, width) * words * slide.size * Taps::taps_per_word);
    for (std::int64_t start = 0; start < channels; start += width) {
      const std::int64_t first = std::min(start, std::max<std::int64_t>(channels - width, 0));
      for (std::int64_t track = 0; track < tracks; ++track) {
        const auto [ky, kx] = first_tap(track);
        for (int tap = 0; tap < slide.size; ++tap) {
          const std::int64_t place = (start * words + track / Taps::taps_per_word * width) * slide.size + tap * width;
          auto* const to = weights.data() + place * Taps::taps_per_word + track % Taps::taps_per_word;
          const Strided<const typename Weights<T>::Value> from{
              source.channel(first) + (ky + (nhwc ? 0 : tap)) * size.w + kx + (nhwc ? tap : 0), source.depth()};
          for (std::int64_t lane = 0, lanes = std::min(width, channels); lane < lanes; ++lane) {
            keep_rolled();
            to[lane * Taps::taps_per_word] = *from[lane];
          }
        }
      }
    }
  }

  Packed<Tap> first_taps_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
