// The one form in which back ends receive a filter, its bias and its rescaling, whatever the caller's type and order.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <tuple>
#include <vector>

#include "lathe/core/filter.hpp"
#include "lathe/core/rescale.hpp"
#include "lathe/ops/activation.hpp"
#include "lathe/ops/tail.hpp"

namespace lathe::detail {

template <ComputeType T>
struct Weights {
  /// Floats, already rounded to F16 for an F16 operator; or `stored - zero point`, from -255 to 255.
  using Value = std::conditional_t<FloatType<T>, float, std::int16_t>;

  Ohwi size;
  BulkArray<Value> values;    ///< In the order o, h, w, i.
  std::vector<Bias<T>> bias;  ///< One for each output channel; zeros if the layer has none.
  Bounds<Bias<T>> clamp;      ///< Real bounds for floats, stored ones for 8-bit types.
  Activation activation;      ///< If it is not a clamp, the type is a float and `clamp` is infinite.

  /// Floats alone: none, or for each channel the factor of a negative sum, which applies before the clamp.
  std::vector<float> slopes;

  // 8-bit types alone.
  const Tail* tail = nullptr;  ///< What follows the clamp. It outlives the operator.
  LayerQuantization quantization;
  std::vector<Multiplier> multipliers;  ///< One for each output channel.
  std::int32_t signed_zero_point = 0;   ///< Added to any of `values`, it gives a number that fits `int8_t`.
  /// Whether a sum of products, which fits 32 bits, may pass them with its bias. Back ends add modulo 2^32, and must
  /// then take `bias + int32(wrapped - bias)` for the result.
  bool wide = false;
  /// If no one number does so for all channels, `signed_zero_point` is 1 and these are their own.
  [[no_unique_address]] std::conditional_t<FloatType<T>, std::tuple<>, std::vector<std::int32_t>> zero_points{};

  bool zero_points_differ() const {
    if constexpr (QuantizedType<T>) return !zero_points.empty();
    return false;
  }

  std::int32_t signed_zero_point_of([[maybe_unused]] std::int64_t o) const {
    if constexpr (QuantizedType<T>)
      return zero_points.empty() ? signed_zero_point : zero_points[static_cast<std::size_t>(o)];
    return 0;
  }

  /// The number of terms in one output's sum.
  std::int64_t depth() const { return size.h * size.w * size.i; }

  /// The `depth()` weights of one output channel.
  const Value* channel(std::int64_t o) const { return values.data() + o * depth(); }

  /// Of one output channel's 8-bit weights, modulo 2^32.
  [[gnu::noinline, gnu::hot]] std::int32_t total(std::int64_t o) const {
    std::array<std::uint32_t, 16> sums{};
    const Value* value = channel(o);
    for (; channel(o + 1) - value >= std::ssize(sums); value += sums.size()) {
      for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += static_cast<std::uint32_t>(value[k]);
    }
    std::uint32_t sum = 0;
    for (const std::uint32_t part : sums) sum += part;
    for (; value != channel(o + 1); ++value) sum += static_cast<std::uint32_t>(*value);
    return static_cast<std::int32_t>(sum);
  }

  Value at(std::int64_t o, std::int64_t h, std::int64_t w, std::int64_t i) const {
    return channel(o)[(h * size.w + w) * size.i + i];
  }
};

inline Multiplier layer_multiplier(const LayerQuantization& layer, float scale) {
  const double product = exact_product(static_cast<double>(layer.input.scale), filter_scale(scale));
  return Multiplier::from(exact_quotient(product, static_cast<double>(layer.output.scale)));
}

/// The range of `stored - zero point`.
inline Bounds<std::int64_t> centered_range(Bounds<std::int32_t> stored, const Quantization& quantization) {
  return {std::int64_t{stored.lower} - quantization.zero_point, std::int64_t{stored.upper} - quantization.zero_point};
}

template <class T, class W>
typename Weights<T>::Value weight_value(typename W::storage stored, std::int32_t zero_point) {
  if constexpr (QuantizedType<T>) {
    return static_cast<std::int16_t>(stored - zero_point);
  } else {
    return static_cast<typename T::storage>(stored);
  }
}

/// Loops of a fixed length are what gcc -O2 will vectorise.
inline constexpr std::int64_t weight_block = 32;

/// In the order o, h, w, i. Returns whether all are finite.
template <class T, class W>
[[gnu::noinline, gnu::hot]] bool copy_weights(const Filter<W> filter, typename Weights<T>::Value* value) {
  const Ohwi size = filter.shape();
  const std::int32_t zero_point = filter.quantization(0).zero_point;
  bool finite = true;
  if (const auto* from = filter.in_ohwi(); from != nullptr && size.o * size.h * size.w * size.i >= weight_block) {
    const std::int64_t last = size.o * size.h * size.w * size.i - weight_block;
    for (std::int64_t next = 0; next < last + weight_block; next += weight_block) {
      const std::int64_t first = std::min(next, last);
      std::array<typename W::storage, weight_block> stored;
      std::array<typename Weights<T>::Value, weight_block> block;
      std::memcpy(stored.data(), from + first, sizeof stored);
      for (std::size_t k = 0; k < block.size(); ++k) block[k] = weight_value<T, W>(stored[k], zero_point);
      std::memcpy(value + first, block.data(), sizeof block);
      if constexpr (FloatType<T>) {
        int finite_ones = 0;
        for (const float x : block) finite_ones += is_finite(x) ? 1 : 0;
        finite &= finite_ones == weight_block;
      }
    }
    return finite;
  }
  for (std::int64_t o = 0; o < size.o; ++o) {
    for (std::int64_t h = 0; h < size.h; ++h) {
      for (std::int64_t w = 0; w < size.w; ++w) {
        for (std::int64_t i = 0; i < size.i; ++i, ++value) {
          *value = weight_value<T, W>(filter.weight(o, h, w, i), zero_point);
          if constexpr (FloatType<T>) finite &= is_finite(*value);
        }
      }
    }
  }
  return finite;
}

/// `copy_weights` has taken the first channel's zero point off all of them.
template <class T, class W>
LATHE_COMPACT void give_own_zero_points(const Filter<W>& filter, Weights<T>& weights) {
  const auto excess = [&](std::int64_t o) {
    return filter.quantization(o).zero_point - filter.quantization(0).zero_point;
  };
  std::int64_t alike = 0;
  while (alike < weights.size.o && excess(alike) == 0) ++alike;
  if (alike == weights.size.o) return;
  weights.zero_points = std::vector<std::int32_t>(weights.bias.size());
  std::int16_t* value = weights.values.data();
  for (std::int64_t o = 0; std::int32_t& zero_point : weights.zero_points) {
    const std::int32_t more = excess(o++);
    zero_point = weights.signed_zero_point + more;
    for (std::int64_t k = 0; k < weights.depth(); ++k, ++value) *value = static_cast<std::int16_t>(*value - more);
  }
  weights.signed_zero_point = 1;
}

/// The least and the greatest sum that any input makes with one channel's taps `first`, `first + step`, and so on.
template <QuantizedType T>
Bounds<std::int64_t> sum_range(const Weights<T>& weights, std::int64_t o, const Size2d& first, const Size2d& step) {
  std::int64_t positive = 0;
  std::int64_t negative = 0;
  for (std::int64_t h = first.h; h < weights.size.h; h += step.h) {
    for (std::int64_t w = first.w; w < weights.size.w; w += step.w) {
      for (std::int64_t i = 0; i < weights.size.i; ++i) {
        positive += std::max<int>(weights.at(o, h, w, i), 0);
        negative += std::min<int>(weights.at(o, h, w, i), 0);
      }
    }
  }
  const auto [lower, upper] = centered_range(stored_range<T>, weights.quantization.input);
  return {positive * lower + negative * upper, positive * upper + negative * lower};
}

/// Refuses a filter whose sum of products can leave 32 bits, and sets `wide`. An output meets taps `step` apart.
template <QuantizedType T>
[[gnu::noinline]] void check_sums(Check& check, Weights<T>& weights, const Size2d& step) {
  const Size2d sets{std::min(step.h, weights.size.h), std::min(step.w, weights.size.w)};
  for (std::int64_t o = 0; o < weights.size.o; ++o) {
    const std::int64_t bias = weights.bias[static_cast<std::size_t>(o)];
    if (weights.depth() * 255 * 255 + std::max(bias, -bias) <= stored_range<S32>.upper) continue;
    for (std::int64_t set = 0; set < sets.h * sets.w; ++set) {
      const auto [lower, upper] = sum_range(weights, o, {set / sets.w, set % sets.w}, step);
      for (const std::int64_t sum : {lower, upper}) {
        check.that(sum == saturate<S32>(sum), "the sum of products of output channel ", o, " can reach ", sum,
                   ", and must fit 32 bits");
        weights.wide |= sum + bias != saturate<S32>(sum + bias);
      }
    }
  }
}

/// The result means nothing unless the check passes.
template <ComputeType T, FilterTypeFor<T> W>
LATHE_COMPACT Weights<T> read_weights(Check& check, const Filter<W>& filter, std::span<const Bias<T>> bias,
                                      const Activation& activation, const LayerQuantization& quantization) {
  const Ohwi size = filter.shape();
  check.that(bias.empty() || std::ssize(bias) == size.o, "bias must have 0 or ", size.o, " elements, got ",
             bias.size());
  check.quantization("input", TypeInfo::of<T>(), quantization.input);
  check.quantization("output", TypeInfo::of<T>(), quantization.output);
  Weights<T> weights;
  if (!check_fused_activation(check, activation, TypeInfo::of<T>())) return weights;

  weights.size = size;
  weights.activation = activation;
  const auto channels = static_cast<std::size_t>(size.o);
  weights.bias = std::vector<Bias<T>>(channels);
  if (!bias.empty()) std::memcpy(weights.bias.data(), bias.data(), bias.size_bytes());
  weights.values = BulkArray<typename Weights<T>::Value>(channels * static_cast<std::size_t>(weights.depth()));
  [[maybe_unused]] const bool finite = copy_weights<T>(filter, weights.values.data());

  if constexpr (FloatType<T>) {
    // Some kernels multiply padding by the weights and others skip it, which is the same for finite weights alone.
    check.that(finite, "the filter must be finite in ", T::name);
    weights.clamp = {activation.lower(), activation.upper()};
  } else {
    weights.clamp = stored_bounds<T>(activation, quantization.output);
    weights.quantization = quantization;
    weights.signed_zero_point = filter.quantization(0).zero_point - (std::same_as<W, QASYMM8> ? 128 : 0);
    if constexpr (QuantizedType<W>) give_own_zero_points(filter, weights);
    weights.multipliers = std::vector<Multiplier>(channels);
    for (std::int64_t o = 0; Multiplier & multiplier : weights.multipliers) {
      multiplier = layer_multiplier(quantization, filter.quantization(o++).scale);
    }
  }
  return weights;
}

}  // namespace lathe::detail
