#include "photo.hpp"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STBI_ONLY_BMP
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_ONLY_PNM
#define STBI_MAX_DIMENSIONS 16384
#include <stb_image.h>
#if __has_include(<stb_image_resize.h>)
#include <stb_image_resize.h>
#else
#include <stb_image_resize2.h>
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <stdexcept>

namespace {

/// Scales a square of RGB pixels. stb averages over what a smaller image drops, which a bilinear resize would not.
bool scale(const unsigned char* from, int from_side, int row_bytes, unsigned char* to, int side) {
  if (from_side == side) {  // stb would blur it.
    for (int row = 0; row < side; ++row) std::copy_n(from + row * row_bytes, 3 * side, to + row * 3 * side);
    return true;
  }
#ifdef STBIR_INCLUDE_STB_IMAGE_RESIZE2_H
  return stbir_resize_uint8_linear(from, from_side, from_side, row_bytes, to, side, side, 0, STBIR_RGB) != nullptr;
#else
  return stbir_resize_uint8(from, from_side, from_side, row_bytes, to, side, side, 0, 3) != 0;
#endif
}

}  // namespace

std::vector<float> load_photo(const std::string& path, int side) {
  int width = 0;
  int height = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> photo(stbi_load(path.c_str(), &width, &height, nullptr, 3),
                                                              stbi_image_free);
  if (!photo || width < 1 || height < 1) throw std::runtime_error(path + ": cannot read it as PNG, JPEG, BMP or PNM");

  const auto crop = static_cast<int>(std::lround(0.95 * std::min(width, height)));
  const unsigned char* const corner = photo.get() + 3 * ((height - crop) / 2 * width + (width - crop) / 2);
  std::vector<unsigned char> pixels(static_cast<std::size_t>(3 * side * side));
  if (!scale(corner, crop, 3 * width, pixels.data(), side)) throw std::runtime_error(path + ": cannot scale it");

  constexpr std::array mean{0.485F, 0.456F, 0.406F};
  constexpr std::array deviation{0.229F, 0.224F, 0.225F};
  std::vector<float> values(pixels.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = (static_cast<float>(pixels[i]) / 255 - mean[i % 3]) / deviation[i % 3];
  }
  return values;
}
