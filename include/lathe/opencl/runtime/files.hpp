// Whole files, read and written without a word of complaint: a cache or a tuning is never worth an error.
#pragma once

#include <array>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include "lathe/opencl/runtime/api.hpp"

namespace lathe::detail::ocl {

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};

/// A file of more than `most_mebibytes` is not even opened.
inline std::optional<std::string> read_file(const std::filesystem::path& path, std::uintmax_t most_mebibytes = 64) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error || size > most_mebibytes << 20U) return {};
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.string().c_str(), "rb"));
  std::string bytes(static_cast<std::size_t>(size), '\0');
  if (!file || std::fread(bytes.data(), 1, bytes.size(), file.get()) != bytes.size()) return {};
  return bytes;
}

/// Readers see the old file or the new one, never a part: it is written under a name of its own, then renamed.
inline bool write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  const std::string draft = join({path.string(), ".", std::chrono::system_clock::now().time_since_epoch().count()});
  std::FILE* const file = std::fopen(draft.c_str(), "wbx");  // x: of two writers with one name, the second gives up.
  if (file == nullptr) return false;
  const bool written = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  const bool complete = std::fclose(file) == 0 && written;
  if (complete) std::filesystem::rename(draft, path, error);
  if (complete && !error) return true;
  std::filesystem::remove(draft, error);
  return false;
}

inline std::string hexadecimal(std::uint64_t number) {
  std::string digits(16, '0');
  for (auto digit = digits.rbegin(); number != 0; number /= 16) *digit++ = "0123456789abcdef"[number % 16];
  return digits;
}

/// Appends a line with the checksum of all before it.
inline std::string seal(const std::string& contents) {
  return contents + "checksum " + hexadecimal(checksum(contents)) + '\n';
}

/// What was sealed, if it is intact.
inline std::optional<std::string> unseal(const std::string& sealed) {
  const std::size_t length = seal("").size();
  std::string contents = sealed.substr(0, sealed.size() - std::min(length, sealed.size()));
  if (seal(contents) != sealed) return {};
  return contents;
}

}  // namespace lathe::detail::ocl
