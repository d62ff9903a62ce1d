// Reads F32 tensors from a safetensors file: a 64-bit size, a JSON header of that size, then the data.
#pragma once

#include <cstdint>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <vector>

class Checkpoint {
 public:
  explicit Checkpoint(const std::string& path) : path_(path), file_(path, std::ios::binary) {
    require(file_.is_open(), "cannot open it");
    std::uint64_t size = 0;
    file_.read(reinterpret_cast<char*>(&size), sizeof size);
    require(file_ && size <= 100'000'000, "this is not a safetensors file");
    std::string text(size, '\0');
    file_.read(text.data(), std::ssize(text));
    header_ = nlohmann::json::parse(text, nullptr, false);
    require(file_ && header_.is_object(), "this is not a safetensors file");
    data_ = file_.tellg();
  }

  /// The tensor must have this shape, so that another network's file is refused.
  std::vector<float> read(const std::string& name, const std::vector<std::int64_t>& shape) {
    require(header_.contains(name), "it has no tensor " + name);
    const nlohmann::json& entry = header_.at(name);
    require(entry.at("dtype") == "F32" && entry.at("shape") == shape,
            name + " must be F32 with the shape " + nlohmann::json(shape).dump());
    std::size_t count = 1;
    for (const std::int64_t size : shape) count *= static_cast<std::size_t>(size);
    std::vector<float> values(count);
    file_.seekg(data_).seekg(entry.at("data_offsets").at(0).get<std::streamoff>(), std::ios::cur);
    file_.read(reinterpret_cast<char*>(values.data()), static_cast<std::streamsize>(count * sizeof(float)));
    require(file_.good(), "it ends before " + name + " does");
    return values;
  }

 private:
  void require(bool condition, const std::string& reason) const {
    if (!condition) throw std::runtime_error(path_ + ": " + reason);
  }

  std::string path_;
  std::ifstream file_;
  nlohmann::json header_;
  std::streampos data_;
};
