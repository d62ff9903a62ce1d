#pragma once

#include <string>

#include "net/network.hpp"

namespace lathe::programs::net {

/// Holds a layer's output, in NHWC, against its checksum or its statistics, and against its stored values if the file
/// has them. Returns what is wrong, or nothing.
std::string verify(const Network& network, const Layer& layer, const HostTensor& output);

}  // namespace lathe::programs::net
