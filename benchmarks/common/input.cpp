#include "common/input.hpp"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <system_error>

namespace lathe::programs {

std::string read_file(const std::string& path, std::uint64_t max_mebibytes) {
  const auto require_small = [&](std::uint64_t size) {
    require(size <= max_mebibytes << 20U, "{}: the file is larger than {} MiB", path, max_mebibytes);
  };
  std::error_code unknown_size;
  if (const auto size = std::filesystem::file_size(path, unknown_size); !unknown_size) require_small(size);

  std::ifstream file(path, std::ios::binary);
  std::string content;
  for (std::string piece(1U << 16U, '\0'); file;) {
    file.read(piece.data(), std::ssize(piece));
    content.append(piece, 0, static_cast<std::size_t>(file.gcount()));
    require_small(content.size());
  }
  require(file.eof(), "{}: {}", path, std::strerror(errno));
  return content;
}

}  // namespace lathe::programs
