// Draws on a photo, and saves it.
#pragma once

#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <lathe/cpu/convert_frame.hpp>
#include <ranges>
#include <stdexcept>
#include <string>

#include "common/photo.hpp"

using Color = std::array<std::uint8_t, 3>;

/// With round ends, so a line from a point to itself is a dot.
inline void draw_line(lathe::programs::Photo& photo, lathe::Point2d from, lathe::Point2d to, float radius,
                      Color color) {
  const lathe::Point2d way{to.y - from.y, to.x - from.x};
  const float length_squared = std::max(way.y * way.y + way.x * way.x, 1e-6F);
  const auto reach = [&](float a, float b, std::int64_t size) {
    return std::views::iota(std::clamp<std::int64_t>(std::llround(std::min(a, b) - radius), 0, size),
                            std::clamp<std::int64_t>(std::llround(std::max(a, b) + radius), 0, size));
  };
  for (const std::int64_t row : reach(from.y, to.y, photo.size.h)) {
    for (const std::int64_t column : reach(from.x, to.x, photo.size.w)) {
      const float y = static_cast<float>(row) + 0.5F - from.y;
      const float x = static_cast<float>(column) + 0.5F - from.x;
      const float along = std::clamp((y * way.y + x * way.x) / length_squared, 0.0F, 1.0F);
      if (std::hypot(y - along * way.y, x - along * way.x) <= radius)
        std::ranges::copy(color, photo.pixels.begin() + 3 * (row * photo.size.w + column));
    }
  }
}

inline void save_png(const std::string& path, const lathe::programs::Photo& photo) {
  std::ofstream file(path, std::ios::binary);
  const auto append = [](void* stream, void* bytes, int size) {
    static_cast<std::ofstream*>(stream)->write(static_cast<const char*>(bytes), size);
  };
  const int encoded = stbi_write_png_to_func(append, &file, static_cast<int>(photo.size.w),
                                             static_cast<int>(photo.size.h), 3, photo.pixels.data(), 0);
  if (encoded == 0 || !file.flush()) throw std::runtime_error("cannot write " + path);
}
