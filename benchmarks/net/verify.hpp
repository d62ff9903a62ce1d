#pragma once

#include <optional>
#include <string>

#include "net/network.hpp"

namespace lathe::programs::net {

/// How far an 8-bit layer may be from its stored output, where Lathe and LiteRT round differently.
inline constexpr int allowed_steps = 2;

struct Verdict {
  std::string fault;         ///< Empty if the output matches.
  std::optional<int> steps;  ///< The largest difference, in a layer that gets `allowed_steps`.
  /// Whether the output matches but has other integers than the stored ones.
  bool departs = false;
};

/// Holds a layer's output, in NHWC, against its checksum or its statistics, and against its stored values if the file
/// has them.
Verdict verify(const Network& network, const Layer& layer, const HostTensor& output);

struct Accuracy {
  double largest_error = 0;
  double psnr = 0;  ///< In dB. The peak is the largest expected magnitude.
};

Accuracy accuracy_of(const HostTensor& actual, const HostTensor& expected);

}  // namespace lathe::programs::net
