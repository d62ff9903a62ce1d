// Images and arrays as a network's input and output.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/host_tensor.hpp"

namespace lathe::programs::net {

/// real = (pixel - mean) / deviation, for pixels from 0 to 255. Each has one value, one for each channel, or none.
struct PixelScaling {
  std::vector<float> mean, deviation;
};

/// A photo as a network's input, by `read_photo`. An 8-bit input quantises the scaled values. Without any scaling the
/// stored values are the pixels, less 128 for a signed type.
HostTensor load_photo(const std::string& path, HostTensor input, const PixelScaling& scaling);

bool names_array(const std::string& path);

/// As NumPy's format 1.0, with the stored values and these sizes.
void save_array(const std::string& path, const HostTensor& tensor, const std::vector<std::int64_t>& sizes);

/// Throws unless `save_picture` can write a tensor of this shape to a file of this name.
void check_picture(const std::string& path, const Shape<NHWC>& shape);

/// As PNG, JPEG or BMP, by the name's ending. The pixels are the stored values, plus 128 for a signed type, rounded and
/// cut to the range from 0 to 255.
void save_picture(const std::string& path, HostTensor picture);

}  // namespace lathe::programs::net
