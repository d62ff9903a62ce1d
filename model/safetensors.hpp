// The safetensors container: a little-endian 64-bit size, a JSON header of that size, then the data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "model/host_tensor.hpp"
#include "model/json_fields.hpp"

namespace lathe::detail::model {

inline constexpr int max_rank = 8;

/// Of an entry such as `{"dtype": "F32", "shape": [2, 3]}`.
std::vector<std::int64_t> sizes_of(const Json& entry);

/// Its type and shape. A lower rank gets leading 1s, and in a higher one the leading axes merge.
HostTensor describe_tensor(const Json& entry);

class Safetensors {
 public:
  /// Throws with the cause unless the content is a whole file. A tensor's type and shape matter only if it is loaded.
  explicit Safetensors(FileBytes content) : Safetensors(content.size(), std::move(content)) {}

  /// From a file or a pipe, whose name goes in front of the cause.
  static Safetensors read(const std::string& path);

  const Json& metadata() const { return member(header_, "__metadata__", Json::value_t::object); }
  bool contains(const std::string& key) const { return header_.contains(key); }

  /// Without its bytes, which are checked to be there.
  HostTensor describe(const std::string& key) const;
  std::span<const std::byte> bytes(const std::string& key) const;  ///< At any alignment.
  HostTensor load(const std::string& key) const;

 private:
  /// `content` may end after the header, if no tensor is to be loaded.
  Safetensors(std::uint64_t file_size, FileBytes&& content);

  Range locate(const Json& entry) const;

  FileBytes content_;
  Json header_;
  std::size_t data_start_ = 0;
  std::int64_t data_bytes_ = 0;
};

}  // namespace lathe::detail::model
