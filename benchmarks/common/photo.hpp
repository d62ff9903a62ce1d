#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lathe/core/view.hpp"

namespace lathe::programs {

/// The 8-bit pixels of a photo, in NHWC: turned upright by its EXIF orientation, cropped to the largest centre with the
/// proportions of `shape` and then to `percent` of that one's sides, and scaled. One channel is grey and three are
/// RGB; alpha is dropped. Throws with the cause if the file cannot be read.
std::vector<std::uint8_t> read_photo(const std::string& path, const Shape<NHWC>& shape, int percent = 100);

struct Photo {
  Size2d size;
  std::vector<std::uint8_t> pixels;
};

/// All of a photo, upright and in RGB. It keeps its size up to 20 megapixels.
Photo read_photo(const std::string& path);

}  // namespace lathe::programs
