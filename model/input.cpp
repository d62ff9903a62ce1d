#include "model/input.hpp"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "lathe/core/huge_pages.hpp"

namespace lathe::detail::model {

std::string read_file(const std::string& path, std::uint64_t max_mebibytes) {
  const auto require_small = [&](std::uint64_t size) {
    expect(size <= max_mebibytes << 20U, path, ": the file is larger than ", max_mebibytes, " MiB");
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
  expect(file.eof(), path, ": ", std::strerror(errno));
  return content;
}

FileBytes read_large_file(const std::string& path, std::uint64_t max_mebibytes) {
  std::error_code unknown_size;
  const std::uintmax_t size = std::filesystem::file_size(path, unknown_size);
  if (unknown_size || size > max_mebibytes << 20U) return copy_of(read_file(path, max_mebibytes));
  FileBytes content = in_huge_pages(Lifetime::passing, [&] { return FileBytes(static_cast<std::size_t>(size)); });
  errno = EIO;  // If it only ends early.
  const bool whole = std::ifstream(path, std::ios::binary).read(content.data(), std::ssize(content)).good();
  expect(whole, path, ": ", std::strerror(errno));
  return content;
}

FileBytes copy_of(std::string_view content) {
  FileBytes copy = in_huge_pages(Lifetime::passing, [&] { return FileBytes(content.size()); });
  content.copy(copy.data(), content.size());
  return copy;
}

}  // namespace lathe::detail::model
