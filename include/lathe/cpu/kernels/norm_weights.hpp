// A normalisation's weights, as its kernels read them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "lathe/core/host.hpp"
#include "lathe/ops/normalization.hpp"
#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// An 8-bit layer's gamma and beta as `FixedAffine`s, where they vary along a line. Each takes the normalised value
/// times `gain` to the stored one with four fractional bits, which is then within 3/16 of a step.
struct FixedFactors {
  static constexpr int fraction_bits = 4;

  const std::int16_t* scales = nullptr;  ///< Null if some factor is too large.
  const std::int16_t* shifts = nullptr;
  float gain = 0;
};

/// In the units of `in_kernel_units`. A vector may overhang an array of more than one.
struct NormWeights {
  const float* gamma = nullptr;
  const float* beta = nullptr;
  const float* mean = nullptr;
  float epsilon = 0;
  double largest = 0;  ///< No gamma or beta is greater in size.
  FixedFactors fixed{};
};

/// Each array starts on a cache line, as a layer norm loads two vectors of them for one of its input.
class PackedNormWeights {
 public:
  LATHE_COMPACT PackedNormWeights(const NormLayer& layer, bool quantized)
      : pitch_(round_up(std::ssize(layer.gamma) + simd::vector_bytes, 32)), memory_(16 * pitch_) {
    auto* const floats = memory_.data<float>();
    std::memset(floats, 0, static_cast<std::size_t>(16 * pitch_));
    std::ranges::copy(layer.gamma, floats);
    std::ranges::copy(layer.beta, floats + pitch_);
    std::ranges::copy(layer.mean, floats + 2 * pitch_);
    const float gamma = largest(layer.gamma);
    const float beta = largest(layer.beta);
    weights_ = {floats, floats + pitch_, floats + 2 * pitch_, layer.spec.epsilon,
                static_cast<double>(std::max({gamma, beta, largest(layer.mean)}))};
    if (quantized && layer.spec.factors_per_term() && gamma <= 0x1p20F && beta <= 1024)
      fix(layer, std::max(gamma, 1.0F));
  }

  const NormWeights& weights() const { return weights_; }

 private:
  static float largest(const std::vector<float>& values) {
    float size = 0;
    for (const float value : values) size = std::max(size, std::fabs(value));
    return size;
  }

  void fix(const NormLayer& layer, float largest_gamma) {
    constexpr float unit = 1 << FixedFactors::fraction_bits;
    const auto zero_point = static_cast<float>(layer.spec.quantization.output.zero_point);
    std::int16_t* const scales = memory_.data<std::int16_t>() + 6 * pitch_;
    std::int16_t* const shifts = scales + pitch_;
    for (std::size_t i = 0; i < layer.gamma.size(); ++i) {
      scales[i] = static_cast<std::int16_t>(std::lround(layer.gamma[i] / largest_gamma * 32767));
      shifts[i] = static_cast<std::int16_t>(std::lround((layer.beta[i] + zero_point) * unit));
    }
    weights_.fixed = {scales, shifts, largest_gamma * unit * (32768.0F / 32767)};
  }

  std::int64_t pitch_;  // The elements of an array: three of floats, and two of shorts.
  HostBuffer memory_;
  NormWeights weights_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu
