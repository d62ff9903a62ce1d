// Compiled programs on disk, one file each. A file holds its whole key, the binary and a checksum.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "lathe/opencl/runtime/device.hpp"
#include "lathe/opencl/runtime/files.hpp"

namespace lathe::detail::ocl {

class BinaryCache {
 public:
  /// An empty folder name turns it off.
  BinaryCache(std::filesystem::path folder, const OpenCLDevice& device)
      : folder_(std::move(folder)),
        device_(join({"lathe-program 1\n", device.platform, "\n", device.name, "\n", device.driver, "\n"})) {}

  bool enabled() const { return !folder_.empty(); }

  std::optional<std::string> load(std::string_view source, std::string_view options) const {
    if (!enabled()) return {};
    const std::string wanted = key(source, options);
    const std::optional<std::string> contents = unseal(read_file(path(wanted)).value_or(""));
    if (!contents || !contents->starts_with(wanted)) return {};
    return contents->substr(wanted.size());
  }

  void store(std::string_view source, std::string_view options, std::string_view binary) const {
    const std::string name = key(source, options);
    write_file(path(name), seal(join({name, binary})));
  }

 private:
  std::string key(std::string_view source, std::string_view options) const {
    return join({device_, options, "\n", source.size(), "\n", source});
  }

  std::filesystem::path path(std::string_view key) const { return folder_ / (hexadecimal(checksum(key)) + ".bin"); }

  std::filesystem::path folder_;
  std::string device_;
};

}  // namespace lathe::detail::ocl
