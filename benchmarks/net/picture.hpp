// Images as a network's input and output.
#pragma once

#include <string>

#include "common/host_tensor.hpp"

namespace lathe::programs::net {

/// A photo as a network's input, by `read_photo`. The stored values are the pixels from 0 to 255, less 128 for a signed
/// type.
HostTensor load_photo(const std::string& path, HostTensor input);

/// Throws unless `save_picture` can write a tensor of this shape to a file of this name.
void check_picture(const std::string& path, const Shape<NHWC>& shape);

/// As PNG, JPEG or BMP, by the name's ending. The pixels are the stored values, plus 128 for a signed type, rounded and
/// cut to the range from 0 to 255.
void save_picture(const std::string& path, HostTensor picture);

}  // namespace lathe::programs::net
