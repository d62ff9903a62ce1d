#include "model/input.hpp"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <system_error>

namespace lathe::detail::model {

std::string read_file(const std::string& path, std::uint64_t max_mebibytes) {
  const auto require_small = [&](std::uint64_t size) {
    expect(size <= max_mebibytes << 20U, path, ": the file is larger than ", max_mebibytes, " MiB");
  };
  std::error_code unknown_size;
  std::string content;
  if (const auto size = std::filesystem::file_size(path, unknown_size); !unknown_size) {
    require_small(size);
    content.reserve(static_cast<std::size_t>(size));
  }

  std::ifstream file(path, std::ios::binary);
  for (std::string piece(1U << 16U, '\0'); file;) {
    file.read(piece.data(), std::ssize(piece));
    content.append(piece, 0, static_cast<std::size_t>(file.gcount()));
    require_small(content.size());
  }
  expect(file.eof(), path, ": ", std::strerror(errno));
  return content;
}

}  // namespace lathe::detail::model
