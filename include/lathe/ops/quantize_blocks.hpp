// From float weights to codes in blocks.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "lathe/ops/narrow_filter.hpp"

namespace lathe {
namespace detail {

/// Finds a block's scale. The codes reach one step further below their zero point than above, so the weight of the
/// greatest size goes below, and a scale may be negative.
class BlockFitter {
 public:
  explicit BlockFitter(int bits) : reach_(static_cast<float>(1 << (bits - 1))), searches_(bits == 4) {}

  float scale_for(std::span<const float> block) const {
    float extreme = 0;
    for (const float weight : block) extreme = std::fabs(weight) > std::fabs(extreme) ? weight : extreme;
    if (std::fabs(extreme) < 0x1p-100F) return 0;
    if (!searches_) return shortened(extreme / -(reach_ - 1));

    // Each candidate gives codes, and those the scale that fits them best.
    Fit best;
    for (const float stretch : {0.0F, -1.0F, -0.5F, 0.5F, 1.0F}) {
      const Fit fit = fit_to(block, extreme, -(reach_ + stretch));
      if (fit.gain > best.gain) best = fit;
    }
    return shortened(best.scale);
  }

  /// The nearest code, less the zero point, to a weight of so many scales.
  float step_of(float steps) const {
    const float cut = std::min(std::max(steps, -reach_), reach_ - 1);
    return static_cast<float>(static_cast<std::int32_t>(cut + (reach_ + 0.5F))) - reach_;
  }

 private:
  struct Fit {
    float scale = 0;
    float gain = 0;  ///< By how much it lessens the sum of the squared errors.
  };

  /// With the `extreme` weight at `steps`.
  Fit fit_to(std::span<const float> block, float extreme, float steps) const {
    constexpr std::size_t lanes = 8;  // Sums that a compiler may keep in a vector.
    std::array<float, lanes> products{};
    std::array<float, lanes> squares{};
    const float unit = 1 / extreme;
    const auto add = [&](std::size_t first, std::size_t lane) {
      const float weight = block[first + lane] * unit;
      const float step = step_of(weight * steps);
      products[lane] += step * weight;
      squares[lane] += step * step;
    };
    std::size_t first = 0;
    for (; first + lanes <= block.size(); first += lanes) {
      for (std::size_t lane = 0; lane < lanes; ++lane) add(first, lane);
    }
    for (; first < block.size(); ++first) add(first, 0);
    float product = 0;
    float square = 0;
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      product += products[lane];
      square += squares[lane];
    }
    return {product / square * extreme, product * product / square};
  }

  /// An F16 scale is packed in half the memory. One outside that type's normal range stays as it is.
  static float shortened(float scale) {
    return std::fabs(scale) >= 0x1p-14F && std::fabs(scale) <= 65504 ? static_cast<float>(Half(scale)) : scale;
  }

  float reach_;
  bool searches_;
};

}  // namespace detail

/// Rounds finite weights to codes without zero points. With 4 bits it tries a few scales for each block, and keeps the
/// one with the least squared error.
inline NarrowWeights quantize_blocks(const MatrixSize& size, const Blocks& blocks, std::span<const float> weights) {
  const detail::FloatScope scope;
  const detail::NarrowFormat format = detail::NarrowFormat::checked(size, blocks.bits, blocks.size);
  detail::Check check("quantize_blocks");
  check.that(std::ssize(weights) == size.outputs * size.inputs, "the sizes need ", size.outputs * size.inputs,
             " weights, got ", weights.size());
  check.that(std::ranges::all_of(
                 weights, [](float weight) { return detail::is_finite(weight) && std::fabs(weight) < 0x1p120F; }),
             "the weights must be finite, and under 2^120 in size");
  check.enforce();

  const detail::BlockFitter fitter(blocks.bits);
  const auto inputs = static_cast<std::size_t>(size.inputs);
  const std::size_t length = blocks.size == 0 ? inputs : static_cast<std::size_t>(blocks.size);
  const auto row_bytes = static_cast<std::size_t>(format.row_bytes());
  std::vector<std::uint8_t> codes(static_cast<std::size_t>(size.outputs) * row_bytes);
  std::vector<float> scales;
  scales.reserve(static_cast<std::size_t>(size.outputs * format.blocks_per_row()));
  for (std::size_t output = 0; output < static_cast<std::size_t>(size.outputs); ++output) {
    std::uint8_t* const row = codes.data() + output * row_bytes;
    for (std::size_t first = 0; first < inputs; first += length) {
      const std::span block = weights.subspan(output * inputs + first, std::min(length, inputs - first));
      const float scale = scales.emplace_back(fitter.scale_for(block));
      const float inverse = scale == 0 ? 0 : 1 / scale;
      for (std::size_t i = first; const float weight : block) {
        const int code = static_cast<int>(fitter.step_of(weight * inverse)) + format.usual_zero_point();
        const std::size_t bit = i++ * static_cast<std::size_t>(blocks.bits);
        row[bit / 8] |= static_cast<std::uint8_t>(code << (bit % 8));
      }
    }
  }
  return {detail::Unchecked{}, format, std::move(codes), std::move(scales)};
}

}  // namespace lathe
