#include "common/photo.hpp"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <sstream>
#include <string_view>

#include "common/input.hpp"

namespace lathe::programs {
namespace {

constexpr std::string_view photo_script =
#include "read_photo.inc"
    ;

/// A file without a name, which a child process inherits.
class TemporaryFile {
 public:
  explicit TemporaryFile(std::string_view content = "") : file_(std::tmpfile(), std::fclose) {
    require(file_ && std::fwrite(content.data(), 1, content.size(), file_.get()) == content.size(),
            "cannot write a temporary file: {}", std::strerror(errno));
  }

  /// For reading or writing it from its start.
  std::string path() const {
    require(std::fseek(file_.get(), 0, SEEK_SET) == 0, "cannot write a temporary file: {}", std::strerror(errno));
    return fmt::format("/dev/fd/{}", fileno(file_.get()));
  }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

/// What read_photo.sh prints.
std::string run_script(const std::string& path, const Shape<NHWC>& shape, int percent) {
  const TemporaryFile photo(read_file(path, 256));
  const TemporaryFile pixels;
  const TemporaryFile cause;
  const std::string command = fmt::format("set -- {} {} {} {}; exec <{} >{} 2>{}\n{}", shape.w, shape.h, shape.c,
                                          percent, photo.path(), pixels.path(), cause.path(), photo_script);
  // NOLINTNEXTLINE(bugprone-command-processor): only numbers go into the command.
  const bool succeeded = std::system(command.c_str()) == 0;
  std::string bytes = read_file(succeeded ? pixels.path() : cause.path(), 1024);
  require(succeeded, "{}: {}", path, bytes.substr(0, bytes.find('\n')));
  return bytes;
}

std::vector<std::uint8_t> narrow_samples(const std::string& path, std::string_view bytes, std::int64_t count) {
  require(std::ssize(bytes) == 2 * count, "{}: ImageMagick gave {} bytes for {}", path, bytes.size(), count);
  std::vector<std::uint8_t> samples;
  for (std::size_t i = 0; i < bytes.size(); i += 2) {
    const int wide = static_cast<std::uint8_t>(bytes[i]) * 256 + static_cast<std::uint8_t>(bytes[i + 1]);
    samples.push_back(static_cast<std::uint8_t>((wide + 128) / 257));
  }
  return samples;
}

}  // namespace

std::vector<std::uint8_t> read_photo(const std::string& path, const Shape<NHWC>& shape, int percent) {
  return narrow_samples(path, run_script(path, shape, percent), shape.size());
}

Photo read_photo(const std::string& path) {
  std::istringstream ppm(run_script(path, {.h = 0, .w = 0, .c = 3}, 100));
  std::string word;
  Size2d size = 0;
  require(!(ppm >> word >> size.w >> size.h >> word).ignore().fail(), "{}: ImageMagick gave no PPM header", path);
  return {size, narrow_samples(path, ppm.view().substr(static_cast<std::size_t>(ppm.tellg())), size.h * size.w * 3)};
}

}  // namespace lathe::programs
