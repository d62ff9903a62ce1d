// A normalisation's weights, as its kernels read them.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "lathe/core/host.hpp"
#include "lathe/ops/byte_norm.hpp"
#include "lathe/simd/memory.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Gamma and beta from some place on. A vector may overhang their end.
struct Factors {
  const float* gamma;
  const float* beta;
  std::int64_t step;       ///< 1, or 0 if they stay the same.
  std::int64_t first = 0;  ///< That place.

  Factors operator+(std::int64_t offset) const { return {gamma + offset, beta + offset, step, first + offset}; }

  template <class Lane>
  LATHE_INLINE simd::Vec<Lane> load(const Lane* values, std::int64_t i) const {
    return step == 0 ? simd::Vec<Lane>(*values) : simd::load<Lane>(values + i);
  }

  static Factors none() {
    static constexpr float one = 1;
    static constexpr float zero = 0;
    return {&one, &zero, 0};
  }
};

/// Two arrays: what multiplies, and what is then added.
template <class Lane>
struct Coefficients {
  const Lane* scales = nullptr;
  const Lane* shifts = nullptr;
};

struct ByteWeights {
  ByteNorm norm;
  Coefficients<std::int32_t> factors;  ///< As in `ByteFactors`.
  Coefficients<std::int16_t> shorts;   ///< Those of `weigh` with the zero point, if they fit.
};

/// A vector may overhang an array of more than one.
struct NormWeights {
  const float* gamma = nullptr;
  const float* beta = nullptr;
  const float *mean = nullptr, *variance = nullptr, *scale = nullptr;  ///< Given ones, and gamma over their divisor.
  float epsilon = 0, gain = 1;
  /// Of the divisors with which floats neither overflow nor underflow. There may be none.
  Bounds<float> squares{0x1p-100F, 0x1p120F};
  ByteWeights bytes{};

  /// Gamma is 1, and beta 0.
  template <class T>
  static NormWeights none(const NormSpec& spec) {
    static constexpr auto one = std::bit_cast<std::int32_t>(1.0F);
    static constexpr std::int32_t zero = 0;
    NormWeights weights{.gamma = Factors::none().gamma, .beta = Factors::none().beta, .epsilon = spec.epsilon};
    if constexpr (QuantizedType<T>) {
      weights.bytes = {{spec, {weights.gamma, 1}, unsigned_offset<typename T::storage>}, {&one, &zero}, {}};
    }
    return weights;
  }
};

/// Each array starts on a cache line, as a layer norm loads two vectors of them for one of its input.
class PackedNormWeights {
 public:
  template <FloatType T>
  PackedNormWeights(const NormLayer& layer, T /*type*/) : PackedNormWeights(layer) {
    pack_floats(layer);
  }

  template <QuantizedType T>
  PackedNormWeights(const NormLayer& layer, T /*type*/) : PackedNormWeights(layer) {
    pack_bytes(layer, unsigned_offset<typename T::storage>);
  }

  const NormWeights& weights() const { return weights_; }

 private:
  LATHE_COMPACT explicit PackedNormWeights(const NormLayer& layer)
      : pitch_(round_up(std::ssize(layer.gamma) + simd::vector_bytes, 32)), memory_(20 * pitch_) {
    std::memset(memory_.data<float>(), 0, static_cast<std::size_t>(20 * pitch_));
    weights_ = {.gamma = put(0, layer.gamma),
                .beta = put(1, layer.beta),
                .epsilon = layer.spec.epsilon,
                .gain = layer.spec.gain};
  }

  template <class Value>
  const Value* put(std::int64_t place, const std::vector<Value>& values) {
    Value* const array = memory_.data<Value>() + place * pitch_;
    std::ranges::copy(values, array);
    return array;
  }

  LATHE_COMPACT void pack_floats(const NormLayer& layer) {
    auto& [least, most] = weights_.squares;
    for (const float gamma : layer.gamma) {
      // Gamma over the divisor must be normal, but a dead channel's gamma must not make usual divisors slow.
      const double square = std::pow(static_cast<double>(gamma * weights_.gain), 2);
      least = std::max(least, static_cast<float>(square * 0x1p-240));
      if (square > 0) most = std::min(most, static_cast<float>(std::clamp(square * 0x1p240, 0x1p40, 0x1p120)));
    }
    const auto huge = [](float value) { return std::fabs(value) > 0x1p100F; };
    bool plain = std::ranges::none_of(layer.beta, huge) && std::ranges::none_of(layer.mean, huge);
    std::vector<float> scales(layer.mean.size());
    for (std::size_t i = 0; i < scales.size(); ++i) {
      plain = plain && static_cast<double>(least) <= layer.square(i) && layer.square(i) <= static_cast<double>(most);
      if (plain) scales[i] = static_cast<float>(static_cast<double>(layer.gamma[i]) / std::sqrt(layer.square(i)));
    }
    if (!plain) most = 0;
    weights_.mean = put(2, layer.mean);
    weights_.variance = put(3, layer.variance);
    weights_.scale = put(4, scales);
  }

  LATHE_COMPACT void pack_bytes(const NormLayer& layer, std::int32_t offset) {
    const ByteNorm norm(layer.spec, layer.gamma, offset);
    const ByteFactors factors(norm, layer);
    weights_.bytes = {norm, {put(2, factors.gamma), put(3, factors.beta)}, {}};
    if (norm.per_term == 0) return;
    std::int16_t* const scales = memory_.data<std::int16_t>() + 8 * pitch_;
    std::int16_t* const shifts = scales + pitch_;
    for (std::size_t i = 0; i < factors.gamma.size(); ++i) {
      const std::int32_t shift = factors.beta[i] + 16 * layer.spec.quantization.output.zero_point;
      if (std::abs(shift) > 32767) return;
      scales[i] = static_cast<std::int16_t>(factors.gamma[i]);
      shifts[i] = static_cast<std::int16_t>(shift);
    }
    weights_.bytes.shorts = {scales, shifts};
  }

  std::int64_t pitch_;  // The elements of an array: five of 32 bits, or four and two of shorts.
  HostBuffer memory_;
  NormWeights weights_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
