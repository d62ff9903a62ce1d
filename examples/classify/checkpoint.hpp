// The F32 weights in a safetensors file.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "model/safetensors.hpp"

class Checkpoint {
 public:
  explicit Checkpoint(const std::string& path) : path_(path), file_(lathe::detail::model::Safetensors::read(path)) {}

  /// The tensor must have this shape, so that another network's file is refused.
  std::vector<float> read(const std::string& name, std::vector<std::int64_t> shape) const {
    using namespace lathe::detail::model;
    shape.insert(shape.begin(), 4 - shape.size(), 1);
    const lathe::Shape<lathe::NHWC> wanted{shape[0], shape[1], shape[2], shape[3]};
    return within(path_ + ": " + name, [&] {
      const HostTensor tensor = file_.load(name);
      expect(tensor.type == Type::f32 && tensor.shape == wanted, "it must be F32 with the shape ", to_string(wanted));
      const std::span<const float> values = tensor.elements<float>();
      return std::vector<float>(values.begin(), values.end());
    });
  }

 private:
  std::string path_;
  lathe::detail::model::Safetensors file_;
};
