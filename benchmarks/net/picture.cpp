#include "net/picture.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>
#include <memory>

#include "common/input.hpp"
#include "net/stb.hpp"

namespace lathe::programs::net {
namespace {

constexpr int max_side = 16384;

/// 8-bit pixels with interleaved channels.
struct Picture {
  unsigned char* pixels = nullptr;
  int width = 0, height = 0, row_bytes = 0;
};

bool resize(const Picture& from, const Picture& to, int channels) {
#ifdef STBIR_INCLUDE_STB_IMAGE_RESIZE2_H
  return stbir_resize_uint8_linear(from.pixels, from.width, from.height, from.row_bytes, to.pixels, to.width, to.height,
                                   to.row_bytes, static_cast<stbir_pixel_layout>(channels)) != nullptr;
#else
  return stbir_resize_uint8(from.pixels, from.width, from.height, from.row_bytes, to.pixels, to.width, to.height,
                            to.row_bytes, channels) != 0;
#endif
}

Picture crop_centre(const Picture& photo, const Picture& like, int channels) {
  const double zoom = std::min(1.0 * photo.width / like.width, 1.0 * photo.height / like.height);
  const int width = std::clamp(static_cast<int>(std::lround(zoom * like.width)), 1, photo.width);
  const int height = std::clamp(static_cast<int>(std::lround(zoom * like.height)), 1, photo.height);
  const int offset = (photo.height - height) / 2 * photo.row_bytes + (photo.width - width) / 2 * channels;
  return {photo.pixels + offset, width, height, photo.row_bytes};
}

/// In lower case, with its dot.
std::string ending_of(const std::string& path) {
  std::string ending = path.substr(std::min(path.rfind('.'), path.size()));
  for (char& letter : ending) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return ending;
}

}  // namespace

HostTensor load_photo(const std::string& path, HostTensor input) {
  const Shape<NHWC> shape = input.shape;
  require(shape.n == 1 && (shape.c == 1 || shape.c == 3) && std::max(shape.h, shape.w) <= max_side,
          "--photo needs a network that takes one image of 1 or 3 channels, not {}", to_string(shape));
  const auto channels = static_cast<int>(shape.c);

  const std::string file = read_file(path, 256);
  const auto* const bytes = reinterpret_cast<const unsigned char*>(file.data());
  const auto size = static_cast<int>(file.size());
  Picture photo;
  require(stbi_info_from_memory(bytes, size, &photo.width, &photo.height, nullptr) != 0,
          "{}: this is not a PNG, JPEG, BMP or PNM image", path);
  require(std::max(photo.width, photo.height) <= max_side, "{}: a side is longer than {} pixels", path, max_side);
  const std::unique_ptr<unsigned char, void (*)(void*)> decoded(
      stbi_load_from_memory(bytes, size, &photo.width, &photo.height, nullptr, channels), stbi_image_free);
  require(decoded != nullptr && photo.width > 0 && photo.height > 0, "{}: the image is damaged", path);
  photo.pixels = decoded.get();
  photo.row_bytes = photo.width * channels;

  std::vector<unsigned char> pixels(static_cast<std::size_t>(shape.size()));
  const Picture scaled{pixels.data(), static_cast<int>(shape.w), static_cast<int>(shape.h),
                       static_cast<int>(shape.w) * channels};
  require(resize(crop_centre(photo, scaled, channels), scaled, channels), "{}: cannot scale the image", path);

  input.allocate();
  with_type(input.type, [&]<class T>(T) {
    using Stored = typename T::storage;
    std::ranges::transform(pixels, input.elements<Stored>().begin(), [](int pixel) {
      return static_cast<Stored>(static_cast<float>(std::same_as<T, QASYMM8_SIGNED> ? pixel - 128 : pixel));
    });
  });
  return input;
}

void check_picture(const std::string& path, const Shape<NHWC>& shape) {
  require(shape.n == 1 && (shape.c == 1 || shape.c == 3) && std::max(shape.h, shape.w) <= max_side,
          "--output needs a network that gives one image of 1 or 3 channels, not {}", to_string(shape));
  const std::string ending = ending_of(path);
  require(ending == ".png" || ending == ".jpg" || ending == ".jpeg" || ending == ".bmp",
          "{}: the name must end in .png, .jpg, .jpeg or .bmp", path);
}

void save_picture(const std::string& path, HostTensor picture) {
  picture.quantization = {1, picture.type == Type::qasymm8_signed ? -128 : 0};
  std::vector<unsigned char> pixels;
  for (const double value : real_values(picture)) {
    pixels.push_back(value > 0 ? static_cast<unsigned char>(std::lround(std::min(value, 255.0))) : 0);
  }

  std::ofstream file(path, std::ios::binary);
  require(file.is_open(), "{}: {}", path, std::strerror(errno));
  const auto append = [](void* stream, void* bytes, int size) {
    static_cast<std::ofstream*>(stream)->write(static_cast<const char*>(bytes), size);
  };
  const auto width = static_cast<int>(picture.shape.w);
  const auto height = static_cast<int>(picture.shape.h);
  const auto channels = static_cast<int>(picture.shape.c);
  const std::string ending = ending_of(path);
  const int encoded =
      ending == ".png"   ? stbi_write_png_to_func(append, &file, width, height, channels, pixels.data(), 0)
      : ending == ".bmp" ? stbi_write_bmp_to_func(append, &file, width, height, channels, pixels.data())
                         : stbi_write_jpg_to_func(append, &file, width, height, channels, pixels.data(), 95);
  require(encoded != 0 && file.flush().good(), "{}: cannot write the image", path);
}

}  // namespace lathe::programs::net
