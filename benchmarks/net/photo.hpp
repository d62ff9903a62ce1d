#pragma once

#include <string>

#include "common/host_tensor.hpp"

namespace lathe::programs::net {

/// A PNG, JPEG, BMP or PNM file as a network's input: its centre, cropped to the proportions of `input` and scaled to
/// its size. The stored values are the pixels from 0 to 255, less 128 for a signed type.
HostTensor load_photo(const std::string& path, HostTensor input);

}  // namespace lathe::programs::net
