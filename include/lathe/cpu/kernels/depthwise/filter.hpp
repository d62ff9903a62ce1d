#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "lathe/cpu/kernels/base/image.hpp"
#include "lathe/cpu/kernels/base/row_staging.hpp"
#include "lathe/cpu/kernels/depthwise/plan.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// A depthwise filter, cut into tracks and packed as `DepthwiseTiles` describes.
template <class T, class Layout, class Taps>
struct DepthwiseFilter : Tracks {
  using Element = typename T::storage;
  using Weight = typename Taps::Weight;
  static constexpr bool nhwc = std::same_as<Layout, NHWC>;

  /// Where a track starts in the window.
  struct Tap {
    std::int64_t ky, kx;
  };

  Element padding;
  Epilogue<T> epilogue;

  LATHE_COMPACT DepthwiseFilter(const ConvSpec& spec, const Weights<T>& weights)
      : Tracks(plan_tracks<Layout, Taps>(spec, can_be_split(weights))),
        padding(static_cast<Element>(static_cast<Bias<T>>(spec.quantization.input.zero_point))),
        epilogue(weights, spec.quantization.input.zero_point + Taps::template offset<Element>) {
    first_taps_ = Packed<Tap>(words * Taps::taps_per_word);
    for (std::int64_t i = 0; i < words * Taps::taps_per_word; ++i) {
      const std::int64_t track = std::min(i, tracks - 1);
      const std::int64_t start = std::min(track % pieces * slide.size, length() - slide.size);
      first_taps_[i] = nhwc ? Tap{track / pieces, start} : Tap{start, track / pieces};
    }
    pack(weights);
  }

  /// Tracks past the last, which fill a word, repeat it with weights of zero.
  Tap first_tap(std::int64_t track) const { return first_taps_.data()[track]; }

  /// Reserves a call's scratch memory, and returns the weights as the tiles take them. Halves are widened once for all.
  const Weight* reserve(Launch& launch, const ScratchPlan& per_worker) const {
    if constexpr (std::is_same_v<Stored, Weight>) {
      launch.reserve(per_worker);
      return weights_.data();
    } else {
      ScratchPlan shared;
      const Slot<float> slot = shared.add<float>(weight_count_);
      float* const weights = launch.reserve(per_worker, shared)[slot];
      widen_halves(weights, weights_.data(), weight_count_);
      return weights;
    }
  }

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
  DepthwiseTiles<T, Taps, Out> tiles(const Weight* weights, const Element* const* table, Range some_words,
                                     std::int64_t channel) const {
    const std::int64_t word_values = slide.size * Taps::taps_per_word * (nhwc ? Taps::width : 1);
    return {.table = table,
            .words = some_words.size(),
            .lone_last = ends_alone(some_words),
            .weight_step = words * word_values,
            .weights = weights + (channel * words + some_words.begin) * word_values,
            .bias = epilogue.bias() + channel};
  }

 private:
  using Stored = std::conditional_t<std::same_as<T, F16>, Half, Weight>;

  std::int64_t length() const { return nhwc ? size.w : size.h; }

  /// A tap in two pieces gets half of its weight in each: with all in one, the other's 0 would make NaN of an infinity.
  static Stored half_of(typename Weights<T>::Value weight) { return static_cast<Stored>(weight / 2); }

  static bool can_be_split(const Weights<T>& weights) {
    constexpr float least = std::same_as<T, F16> ? 0x1p-23F : 0x1p-125F;
    return QuantizedType<T> ||
           std::ranges::none_of(weights.values, [](float w) { return w != 0 && w > -least && w < least; });
  }

  bool ends_alone(Range some_words) const {
    return slide.has_lone_tracks<Taps>() && tracks == (some_words.end - 1) * Taps::taps_per_word + 1;
  }

  [[gnu::noinline]] void pack(const Weights<T>& source) {
    constexpr std::int64_t width = nhwc ? Taps::width : 1;
    weight_count_ = round_up(channels, width) * words * slide.size * Taps::taps_per_word;
    weights_ = Packed<Stored>(weight_count_ + simd::lanes<float>);
    for (std::int64_t start = 0; start < channels; start += width) {
      const std::int64_t first = std::min(start, std::max<std::int64_t>(channels - width, 0));
      for (std::int64_t track = 0; track < tracks; ++track) {
        const auto [ky, kx] = first_tap(track);
        for (int tap = 0; tap < slide.size; ++tap) {
          const std::int64_t place = (start * words + track / Taps::taps_per_word * width) * slide.size + tap * width;
          auto* const to = weights_.data() + place * Taps::taps_per_word + track % Taps::taps_per_word;
          const Tap at = nhwc ? Tap{ky, kx + tap} : Tap{ky + tap, kx};
          const std::int64_t along = nhwc ? at.kx : at.ky;
          const bool shared = along >= length() - slide.size && along < (pieces - 1) * slide.size;
          const Strided<const typename Weights<T>::Value> from{
              source.channel(first) + (at.ky / inputs * size.w + at.kx) * inputs + at.ky % inputs, source.depth()};
          for (std::int64_t lane = 0, lanes = std::min(width, channels); lane < lanes; ++lane) {
            keep_rolled();
            const auto weight = *from[lane];
            to[lane * Taps::taps_per_word] = !shared ? static_cast<Stored>(weight)
                                             : track % pieces + 1 < pieces
                                                 ? half_of(weight)
                                                 : static_cast<Stored>(weight - half_of(weight));
          }
        }
      }
    }
  }

  Packed<Tap> first_taps_;
  Packed<Stored> weights_;
  std::int64_t weight_count_ = 0;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
