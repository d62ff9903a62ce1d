// In NHWC a group of a few channels fills little of a vector. So neighbouring groups become one, with weights of zero
// between them. That is for 8 bits alone: in floats a zero would carry one group's NaN into the others.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "lathe/ops/convolution.hpp"
#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// How many groups become one.
inline std::int64_t groups_to_merge(const ConvSpec& spec) {
  std::int64_t count = std::max<std::int64_t>(simd::lanes<float> / (spec.output_channels / spec.groups), 1);
  while (spec.groups % count != 0) --count;
  return count;
}

template <QuantizedType T>
[[gnu::noinline]] ConvLayer<T> merge_groups(const ConvLayer<T>& layer) {
  const std::int64_t count = groups_to_merge(layer.spec);
  const auto [outputs, h, w, inputs] = layer.weights.size;
  ConvLayer<T> merged = layer;
  merged.spec.groups /= count;
  merged.weights.size.i *= count;
  auto& values = merged.weights.values;
  values = BulkArray<std::int16_t>(layer.weights.values.size() * static_cast<std::size_t>(count));
  std::ranges::fill(values, 0);
  for (std::int64_t tap = 0; tap < outputs * h * w; ++tap) {
    const std::int64_t group = tap / (h * w) / (outputs / layer.spec.groups);
    std::copy_n(layer.weights.values.data() + tap * inputs, inputs,
                values.data() + (tap * count + group % count) * inputs);
  }
  return merged;
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu
