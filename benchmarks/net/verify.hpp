#pragma once

#include <optional>
#include <string>

#include "common/host_tensor.hpp"
#include "model/network_file.hpp"

namespace lathe::programs::net {

using detail::model::Layer, detail::model::NetworkFile, detail::model::TensorId;

/// How far an 8-bit layer may be from its stored output, where Lathe and LiteRT round differently.
inline constexpr int allowed_steps = 2;

struct Verdict {
  std::string fault{};         ///< Empty if the output matches.
  std::optional<int> steps{};  ///< The largest difference, in a layer that gets `allowed_steps`.
  /// Whether the output matches but has other integers than the stored ones.
  bool departs = false;
  bool checked = true;  ///< Whether the file says what to expect.
};

/// Whether the least change in a float input can change a layer's output by any amount, as rounding to F16 then may.
bool jumps(const NetworkFile& file, const Layer& layer);

/// Holds an output of a layer, in NHWC, against its checksum or its statistics, and against its stored values if the
/// file has them. `tolerance` is for floats, as a share of their largest magnitude.
Verdict verify(const NetworkFile& file, const Layer& layer, TensorId id, const HostTensor& output, double tolerance);

struct Accuracy {
  double largest_error = 0;
  double psnr = 0;  ///< In dB. The peak is the largest expected magnitude.
};

Accuracy accuracy_of(const HostTensor& actual, const HostTensor& expected);

}  // namespace lathe::programs::net
