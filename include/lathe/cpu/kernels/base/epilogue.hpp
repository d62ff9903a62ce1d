// From a convolution's sums to its output: bias, residual, activation and requantisation.
//
// Sums start from the bias. Kernels clamp and store floats themselves where they can; anything else they leave in
// scratch memory, from which `finish` takes it while it is in the nearest cache. That keeps one kernel for all options.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <span>
#include <type_traits>

#include "lathe/cpu/kernels/base/activation.hpp"
#include "lathe/cpu/kernels/base/image.hpp"
#include "lathe/cpu/kernels/base/saved_rescalers.hpp"
#include "lathe/simd/arithmetic.hpp"
#include "lathe/simd/memory.hpp"
#include "lathe/simd/min_max.hpp"
#include "lathe/simd/register_barrier.hpp"
#include "lathe/simd/rescale.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// A block of finished sums. Its columns are channels in NHWC, and its rows are in NCHW.
template <class T>
struct SumBlock {
  Strided<const Bias<T>> sums;  ///< Each row can be read to a whole number of vectors.
  Strided<const typename T::storage> residual;
  Strided<typename T::storage> y;
  std::int64_t rows = 0, columns = 0;
  std::int64_t first_channel = 0;

  /// As one row, if each row starts where the one before it ends.
  SumBlock joined() const {
    if (sums.stride != columns || y.stride != columns || (residual.data != nullptr && residual.stride != columns))
      return *this;
    return {sums, residual, y, 1, rows * columns, first_channel};
  }
};

/// Arrays with an element for each channel can be read this far past their end.
inline constexpr std::int64_t channel_slack = 4 * simd::lanes<float>;

/// A PReLU.
LATHE_INLINE simd::Floats sloped(simd::Floats v, simd::Floats slope) {
  return xsimd::select(v < simd::Floats(0), v * slope, v);
}

template <class T>
class Epilogue;

template <FloatType T>
class Epilogue<T> {
 public:
  /// Stores the sums as they are, and allocates nothing.
  Epilogue() : clamp_{activation_.lower(), activation_.upper()} {}

  LATHE_COMPACT explicit Epilogue(const Weights<T>& weights, std::int32_t /*input_zero*/ = 0)
      : bias_(2 * (weights.size.o + channel_slack)), activation_(weights.activation), clamp_(weights.clamp) {
    std::memcpy(bias_.data(), weights.bias.data(), weights.bias.size() * sizeof(float));
    if (weights.slopes.empty()) return;
    slopes_ = static_cast<const float*>(std::memcpy(bias_.data() + weights.size.o + channel_slack,
                                                    weights.slopes.data(), weights.slopes.size() * sizeof(float)));
  }

  const float* bias() const { return bias_.data(); }

  /// Whether a kernel can finish its sums by itself.
  bool only_clamps() const { return activation_.is_clamp() && slopes_ == nullptr; }

  /// The same for one that can apply `slopes`, which are null without a PReLU.
  bool is_piecewise_linear() const { return activation_.is_clamp(); }
  const float* slopes() const { return slopes_; }

  /// Null if nothing is clamped.
  const Bounds<float>* clamp() const {
    return is_finite(clamp_.lower) || is_finite(clamp_.upper) || clamp_.lower == clamp_.upper ? &clamp_ : nullptr;
  }

  template <class Layout>
  [[gnu::noinline]] void finish(const SumBlock<T>& block) const {
    if (slopes_ != nullptr) return add_and_slope<Layout>(block);
    const SumBlock<T> joined = block.joined();
    only_clamps() ? add_and_clamp(joined, clamp_) : add_and_activate(joined);
  }

 private:
  LATHE_KERNEL static void add_and_clamp(const SumBlock<T> block, Bounds<float> clamp) {
    const simd::Floats lower(clamp.lower);
    const simd::Floats upper(clamp.upper);
    constexpr int lanes = simd::lanes<float>;
    // Narrow vectors go four at a time.
    const std::int64_t whole = lanes == 4 ? block.columns & -16 : 0;
    for (std::int64_t row = 0; row < block.rows; ++row) {
      for (std::int64_t i = 0; i < whole; i += 4 * lanes) {
        const float* const sums = simd::register_barrier_arm(block.sums[row] + i);
        simd::Array<simd::Floats, 4> v;
        simd::unroll<4>([&](int k) { v[k] = simd::load<float>(sums + k * lanes); });
        if (block.residual.data != nullptr)
          simd::unroll<4>([&](int k) { v[k] += simd::load<float>(block.residual[row] + i + k * lanes); });
        auto* const y = simd::register_barrier_arm(block.y[row] + i);
        simd::unroll<4>([&](int k) { simd::store(y + k * lanes, simd::clamp(v[k], lower, upper)); });
      }
      simd::for_each_vector<float>(block.columns - whole, [&](std::int64_t i, auto count) {
        keep_rolled();
        simd::Floats v = simd::load<float>(block.sums[row] + whole + i);
        if (block.residual.data != nullptr) v += simd::load<float>(block.residual[row] + whole + i, count);
        simd::store(block.y[row] + whole + i, simd::clamp(v, lower, upper), count);
      });
    }
  }

  template <class Layout>
  LATHE_KERNEL void add_and_slope(const SumBlock<T> block) const {
    const simd::Floats lower(clamp_.lower);
    const simd::Floats upper(clamp_.upper);
    const float* const slopes = slopes_ + block.first_channel;
    for (std::int64_t row = 0; row < block.rows; ++row) {
      simd::for_each_vector<float>(block.columns, [&](std::int64_t i, auto count) {
        keep_rolled();
        simd::Floats v = simd::load<float>(block.sums[row] + i);
        if (block.residual.data != nullptr) v += simd::load<float>(block.residual[row] + i, count);
        const simd::Floats slope =
            std::same_as<Layout, NHWC> ? simd::load<float>(slopes + i) : simd::Floats(slopes[row]);
        simd::store(block.y[row] + i, simd::clamp(sloped(v, slope), lower, upper), count);
      });
    }
  }

  void add_and_activate(const SumBlock<T>& block) const {
    if (block.residual.data == nullptr)
      return activate_rows(block.y, block.sums, block.rows, block.columns, activation_);
    constexpr std::int64_t piece = 512;
    Buffer<float, piece> totals;
    for (std::int64_t row = 0; row < block.rows; ++row) {
      for (std::int64_t first = 0; first < block.columns; first += piece) {
        const std::int64_t length = std::min(piece, block.columns - first);
        simd::for_each_vector<float>(length, [&](std::int64_t i, auto count) {
          simd::store(totals.data() + i, simd::load<float>(block.sums[row] + first + i) +
                                             simd::load<float>(block.residual[row] + first + i, count));
        });
        activate_row(block.y[row] + first, totals.data(), length, activation_);
      }
    }
  }

  Packed<float> bias_;  // And then the slopes.
  const float* slopes_ = nullptr;
  Activation activation_;
  Bounds<float> clamp_;
};

/// The CPU's kind of `Tail`. It takes a layer's blocks over, and has `requantize` make the layer's own bytes.
template <class T>
struct BlockTail : Tail {
  using Requantize = void (Epilogue<T>::*)(const SumBlock<T>&) const;

  virtual void finish(const Epilogue<T>& layer, Requantize requantize, const SumBlock<T>& block, bool by_row) const = 0;
};

template <QuantizedType T>
class Epilogue<T> {
 public:
  /// With one multiplier and no bias. It allocates nothing, and finishes blocks as those of NCHW.
  Epilogue(Multiplier multiplier, std::int32_t zero_point)
      : clamp_(stored_range<T>),
        zero_point_(zero_point),
        first_(multiplier),
        exponent_range_{multiplier.exponent, multiplier.exponent} {}

  /// `input_zero` is what the kernel multiplies a weight by where the input is a real 0. The bias cancels it.
  LATHE_COMPACT Epilogue(const Weights<T>& weights, std::int32_t input_zero)
      : bias_(weights.size.o + channel_slack),
        channels_(weights.size.o),
        mantissas_(table_size()),
        exponents_(table_size()),
        wide_bias_(weights.wide ? Packed<std::int32_t>(weights.size.o) : Packed<std::int32_t>()),
        tail_(static_cast<const BlockTail<T>*>(weights.tail)),
        clamp_(weights.clamp),
        zero_point_(weights.quantization.output.zero_point),
        first_(multiplier_of(weights, 0)),
        exponent_range_{-1, first_.exponent} {
    for (std::int64_t o = 0; o < table_size(); ++o) {
      const auto [mantissa, exponent] = multiplier_of(weights, o < channels_ ? o : o % channels_);
      mantissas_[o] = mantissa;
      exponents_[o] = exponent;
      uniform_ = uniform_ && mantissa == first_.mantissa && exponent == first_.exponent;
      if (o >= weights.size.o) continue;
      const std::int32_t bias = weights.bias[static_cast<std::size_t>(o)];
      bias_[o] = input_zero == 0 ? bias : static_cast<std::int32_t>(bias - std::int64_t{input_zero} * weights.total(o));
      if (weights.wide && largest_sum(weights, o) > stored_range<S32>.upper) wide_bias_[o] = bias;
      // A dead channel's tiny multiplier need not slow the others down.
      using Quick = simd::SaturatingRescaler;
      if (!simd::has_saturating_rescaler || exponent >= Quick::exponents.lower ||
          largest_sum(weights, o) > Quick::largest_at_any_shift)
        exponent_range_.lower = std::min(exponent_range_.lower, exponent);
      exponent_range_.upper = std::max(exponent_range_.upper, exponent);
    }
    if constexpr (simd::has_saturating_rescaler) prepare<simd::SaturatingRescaler>();
  }

  const std::int32_t* bias() const { return bias_.data(); }

  /// From a channel on.
  SavedRescalers<typename T::storage> rescalers(std::int64_t channel) const {
    using Rescaler = simd::SaturatingRescaler;
    const bool suits = prepared_.data() != nullptr && tail_ == nullptr && wide_bias_.data() == nullptr &&
                       exponent_range_.lower >= Rescaler::exponents.lower &&
                       exponent_range_.upper <= Rescaler::exponents.upper;
    return {suits ? prepared_.data() + channel : nullptr, table_size(), zero_point_, clamp_, plain()};
  }

  template <class Layout>
  void finish(const SumBlock<T>& block) const {
    if (tail_ == nullptr) return requantize<Layout>(block);
    tail_->finish(*this, &Epilogue::requantize<Layout>, block, std::same_as<Layout, NCHW>);
  }

 private:
  using Element = typename T::storage;
  static constexpr int lanes = simd::lanes<std::int32_t>;

  template <class Layout>
  [[gnu::noinline]] void requantize(const SumBlock<T>& block) const {
    constexpr bool nchw = std::same_as<Layout, NCHW>;
    const auto use = [&]<class Rescaler>(std::type_identity<Rescaler>) {
      if constexpr (std::is_same_v<Rescaler, simd::Rescaler<simd::Rescaling::any>>) {
        requantize_any(uniform_ ? block.joined() : block, nchw || uniform_);
      } else if constexpr (nchw) {
        if constexpr (std::is_same_v<Rescaler, simd::SaturatingRescaler> && !simd::has_masks) {
          if (plain()) return requantize_rows<Rescaler, true>(block);
        }
        requantize_rows<Rescaler>(block);
      } else if constexpr (simd::has_saturating_rescaler && !std::is_same_v<Rescaler, simd::SaturatingRescaler>) {
        // If all channels have so small a multiplier, the sums are too long for a second kernel to pay.
        requantize_columns<Rescaler, false>(block);
      } else {
        uniform_ && !simd::has_saturating_rescaler ? requantize_rows<Rescaler>(block)
                                                   : requantize_pixels<Rescaler>(block);
      }
    };
    simd::with_rescaler<true>(exponent_range_, use, clamp_.lower >= zero_point_);
    if (wide_bias_.data() != nullptr) redo_wrapped(block, nchw);
  }

  /// Whether the clamp is a ReLU that the type's own range makes.
  bool plain() const {
    return clamp_.lower == zero_point_ && zero_point_ == stored_range<T>.lower && clamp_.upper == stored_range<T>.upper;
  }

  /// How many pixels make whole vectors of bytes, where that is worth a longer table.
  std::int64_t pixels_joined() const {
    return channels_ % lanes == 0 && channels_ <= 256 ? 4 / std::gcd(channels_ / lanes, std::int64_t{4}) : 1;
  }

  /// The tables of multipliers go round the channels again.
  std::int64_t table_size() const { return round_up(pixels_joined() * channels_ + channel_slack, lanes); }

  template <class Rescaler>
  LATHE_KERNEL void prepare() {
    prepared_ = Packed<float>(3 * table_size());
    for (std::int64_t c = 0; c < table_size(); c += lanes) {
      Rescaler(simd::load<std::int32_t>(mantissas_.data() + c), simd::load<std::int32_t>(exponents_.data() + c))
          .save(prepared_.data() + c, table_size());
    }
  }

  [[gnu::noinline]] static std::int64_t largest_sum(const Weights<T>& weights, std::int64_t channel) {
    std::int64_t most = std::abs(std::int64_t{weights.bias[static_cast<std::size_t>(channel)]});
    for (const int value : std::span(weights.channel(channel), weights.channel(channel + 1)))
      most += 255 * std::abs(value);
    return most;
  }

  /// A factor of 0 can have any exponent, and takes one that keeps the layer's rescaler quick.
  static Multiplier multiplier_of(const Weights<T>& weights, std::int64_t channel) {
    const Multiplier multiplier = weights.multipliers[static_cast<std::size_t>(channel)];
    return multiplier.mantissa == 0 ? Multiplier{0, -1} : multiplier;
  }

  Multiplier multiplier(std::int64_t channel) const {
    return uniform_ ? first_ : Multiplier{mantissas_.data()[channel], exponents_.data()[channel]};
  }

  /// Stores again those outputs whose sum passed 32 bits with its bias.
  [[gnu::noinline]] void redo_wrapped(const SumBlock<T>& block, bool by_row) const {
    for (std::int64_t c = 0; c < (by_row ? block.rows : block.columns); ++c) {
      const std::int64_t bias = wide_bias_.data()[block.first_channel + c];
      for (std::int64_t pixel = 0; bias != 0 && pixel < (by_row ? block.columns : block.rows); ++pixel) {
        const std::int64_t row = by_row ? c : pixel;
        const std::int64_t column = by_row ? pixel : c;
        const std::int64_t sum = bias + static_cast<std::int32_t>(block.sums[row][column] - bias);
        if (sum == block.sums[row][column]) continue;
        const std::int64_t stored = std::int64_t{rescale(sum, multiplier(block.first_channel + c))} + zero_point_;
        block.y[row][column] = static_cast<Element>(std::clamp<std::int64_t>(stored, clamp_.lower, clamp_.upper));
      }
    }
  }

  /// Returns `emit(y, sums, count, rescaler)`, which makes one vector of bytes from four of sums, each by
  /// `rescaler(i)`.
  template <class Rescaler, bool is_plain>
  LATHE_INLINE auto emitter() const {
    return [zero_point = simd::Shorts(static_cast<std::int16_t>(zero_point_)),
            lower = simd::Vec<Element>(static_cast<Element>(clamp_.lower)),
            upper = simd::Vec<Element>(static_cast<Element>(clamp_.upper))](
               Element* y, const std::int32_t* sums, auto count, const auto& rescaler) LATHE_INLINE_BODY {
      simd::Array<simd::Ints, 4> v{};
      simd::unroll<4>([&](int i) {
        if constexpr (std::is_same_v<decltype(count), int>) {
          if (i * lanes >= count) return;
        }
        const simd::Ints some = simd::load<std::int32_t>(sums + i * lanes);
        if constexpr (is_plain) v[i] = rescaler(i).template operator()<true>(some);
        if constexpr (!is_plain) v[i] = rescaler(i)(some);
      });
      const simd::Vec<Element> bytes = simd::narrow_rescaled<Rescaler, Element>(v, zero_point);
      simd::store(y, is_plain ? bytes : simd::min(simd::max(bytes, lower), upper), count);
    };
  }

  /// Each row has one multiplier.
  template <class Rescaler, bool is_plain = false>
  LATHE_KERNEL void requantize_rows(const SumBlock<T>& whole) const {
    const SumBlock<T> block = uniform_ ? whole.joined() : whole;
    const auto emit = emitter<Rescaler, is_plain>();
    const std::int64_t alike = uniform_ ? block.rows : 1;
    for (std::int64_t row = 0; row < block.rows;) {
      const auto [mantissa, exponent] = multiplier(block.first_channel + row);
      const auto rescaler = Rescaler(simd::Ints(mantissa), simd::Ints(exponent));
      for (const std::int64_t end = row + alike; row < end; ++row) {
        simd::for_each_vector<Element>(block.columns, [&](std::int64_t column, auto count) {
          emit(block.y[row] + column, block.sums[row] + column, count, [&](int /*i*/) { return rescaler; });
        });
      }
    }
  }

  /// Joins the rows of a dense block, if that saves partial vectors.
  template <class Rescaler>
  void requantize_pixels(SumBlock<T> block) const {
    const auto run = [&](const SumBlock<T>& part) {
      if constexpr (std::is_same_v<Rescaler, simd::SaturatingRescaler>) {
        if (plain()) return requantize_columns<Rescaler, true>(part);
      }
      requantize_columns<Rescaler, false>(part);
    };
    const std::int64_t pixels = pixels_joined();
    if (pixels > 1 && block.columns == channels_ && block.sums.stride == channels_ && block.y.stride == channels_) {
      const std::int64_t length = pixels * channels_;
      const std::int64_t rows = block.rows >> std::countr_zero(static_cast<std::uint64_t>(pixels));
      run({{block.sums.data, length}, {}, {block.y.data, length}, rows, length, 0});
      block = {block.sums.from(rows * pixels, 0),        {}, block.y.from(rows * pixels, 0), 1,
               (block.rows - rows * pixels) * channels_, 0};
    }
    run(block);
  }

  /// Each column has one.
  template <class Rescaler, bool is_plain>
  LATHE_KERNEL void requantize_columns(const SumBlock<T>& whole) const {
    constexpr int width = simd::lanes<Element>;
    const SumBlock<T> block = whole;  // A copy that no store can alias.
    const auto emit = emitter<Rescaler, is_plain>();
    const std::int64_t table = table_size();
    const std::int32_t* const mantissas = mantissas_.data() + block.first_channel;
    const std::int32_t* const exponents = exponents_.data() + block.first_channel;
    for (std::int64_t column = 0; column < block.columns; column += width) {
      const auto at = [&](int i) {
        const std::int64_t c = column + i * lanes;
        if constexpr (std::is_same_v<Rescaler, simd::SaturatingRescaler>) {
          return Rescaler(prepared_.data() + block.first_channel + c, table);
        } else {
          return Rescaler(simd::load<std::int32_t>(mantissas + c), simd::load<std::int32_t>(exponents + c));
        }
      };
      const simd::Array<Rescaler, 4> rescalers{at(0), at(1), at(2), at(3)};
      const auto down = [&](auto count) LATHE_INLINE_BODY {
        Element* y = block.y.data + column;
        const std::int32_t* sums = block.sums.data + column;
        for (std::int64_t left = block.rows; left > 0; --left, y += block.y.stride, sums += block.sums.stride) {
          keep_rolled();
          emit(y, sums, count, [&](int i) LATHE_INLINE_BODY { return rescalers[i]; });
        }
      };
      column + width <= block.columns ? down(simd::Whole{}) : down(static_cast<int>(block.columns - column));
    }
  }

  /// A multiplier of 1/2 or more needs sums about as small as the outputs, which is rare. So this is short, not fast.
  LATHE_KERNEL void requantize_any(const SumBlock<T>& block, bool by_row) const {
    const simd::Ints lower(clamp_.lower - zero_point_);
    const simd::Ints upper(clamp_.upper - zero_point_);
    for (std::int64_t row = 0; row < block.rows; ++row) {
      for (std::int64_t column = 0; column < block.columns; column += lanes) {
        const Multiplier of_row = by_row ? multiplier(block.first_channel + row) : Multiplier{};
        const auto of = [&](std::int32_t one, const Packed<std::int32_t>& each) {
          return by_row ? simd::Ints(one) : simd::load<std::int32_t>(each.data() + block.first_channel + column);
        };
        const simd::Rescaler<simd::Rescaling::any> rescaler(of(of_row.mantissa, mantissas_),
                                                            of(of_row.exponent, exponents_));
        const simd::Ints v = rescaler(simd::load<std::int32_t>(block.sums[row] + column));
        simd::store(block.y[row] + column, xsimd::min(xsimd::max(v, lower), upper) + zero_point_,
                    static_cast<int>(std::min<std::int64_t>(block.columns - column, lanes)));
      }
    }
  }

  Packed<std::int32_t> bias_;
  std::int64_t channels_ = 0;
  Packed<std::int32_t> mantissas_, exponents_;
  Packed<float> prepared_;          // For `SaturatingRescaler`.
  Packed<std::int32_t> wide_bias_;  // If the weights are `wide`: the true bias of each channel whose sums may wrap.
  const BlockTail<T>* tail_ = nullptr;
  Bounds<std::int32_t> clamp_;
  std::int32_t zero_point_;
  Multiplier first_;
  Bounds<std::int32_t> exponent_range_;
  bool uniform_ = true;  // Whether all channels have one multiplier.
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
