#include "net/picture.hpp"

#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>

#include "common/input.hpp"
#include "common/photo.hpp"

namespace lathe::programs::net {
namespace {

constexpr int max_side = 16384;

/// In lower case, with its dot.
std::string ending_of(const std::string& path) {
  std::string ending = path.substr(std::min(path.rfind('.'), path.size()));
  for (char& letter : ending) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return ending;
}

}  // namespace

HostTensor load_photo(const std::string& path, HostTensor input, const PixelScaling& scaling) {
  const Shape<NHWC> shape = input.shape;
  require(shape.n == 1 && (shape.c == 1 || shape.c == 3) && std::max(shape.h, shape.w) <= max_side,
          "--photo needs a network that takes one image of 1 or 3 channels, not {}", to_string(shape));
  for (const std::vector<float>* values : {&scaling.mean, &scaling.deviation}) {
    require(values->size() <= 1 || std::ssize(*values) == shape.c,
            "--mean and --deviation take one value, or one for each of the input's {} channels", shape.c);
    require(std::ranges::all_of(*values, detail::is_finite), "--mean and --deviation must be finite");
  }
  require(std::ranges::count(scaling.deviation, 0.0F) == 0, "--deviation must not be 0");
  if (scaling.mean.empty() && scaling.deviation.empty())
    input.quantization = {1, input.type == Type::qasymm8 ? 0 : -128};

  const std::vector<std::uint8_t> pixels = read_photo(path, shape);
  input.allocate();
  with_type(input.type, [&]<class T>(T) {
    const auto stored = input.elements<typename T::storage>();
    for (std::size_t i = 0; i < pixels.size(); ++i) {
      const auto at = [i](const std::vector<float>& values, float absent) {
        return values.empty() ? absent : values[i % values.size()];
      };
      const float real = (static_cast<float>(pixels[i]) - at(scaling.mean, 0)) / at(scaling.deviation, 1);
      if constexpr (QuantizedType<T>) {
        stored[i] = quantize<T>(real, input.quantization);
      } else {
        stored[i] = real;
      }
    }
  });
  return input;
}

bool names_array(const std::string& path) { return ending_of(path) == ".npy"; }

void save_array(const std::string& path, const HostTensor& tensor, const std::vector<std::int64_t>& sizes) {
  const char kind = is_float(tensor.type)          ? 'f'
                    : tensor.type == Type::qasymm8 ? 'u'
                    : tensor.type == Type::u8      ? 'b'
                                                   : 'i';
  std::string header =
      fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': (", kind, size_of(tensor.type));
  for (const std::int64_t size : sizes) header += fmt::format("{},", size);
  header = fmt::format("\x93NUMPY\x01{0}v{0}{1:117}\n", '\0', header + ")}");  // 'v' is its length, 118.

  std::ofstream file(path, std::ios::binary);
  require(file.is_open(), "{}: {}", path, std::strerror(errno));
  (file << header).write(reinterpret_cast<const char*>(tensor.bytes.data()), std::ssize(tensor.bytes));
  require(file.flush().good(), "{}: cannot write the array", path);
}

void check_picture(const std::string& path, const Shape<NHWC>& shape) {
  require(shape.n == 1 && (shape.c == 1 || shape.c == 3) && std::max(shape.h, shape.w) <= max_side,
          "--output needs a network that gives one image of 1 or 3 channels, not {}", to_string(shape));
  const std::string ending = ending_of(path);
  require(ending == ".png" || ending == ".jpg" || ending == ".jpeg" || ending == ".bmp",
          "{}: the name must end in .png, .jpg, .jpeg, .bmp or .npy", path);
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
