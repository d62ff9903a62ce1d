// Reads as much of ONNX's files as the conformance cases need.
#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace lathe::test::onnx {

/// Thrown with what a case needs and Lathe lacks. Any other exception is a failure.
struct Lacks : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The numbers of `TensorProto.DataType`, which has more.
enum class DataType : std::uint8_t {
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  boolean = 9,
  float16 = 10,
  float64 = 11
};

std::string name_of(DataType type);

using Dims = std::vector<std::int64_t>;

struct Value {
  DataType type = DataType::float32;
  Dims dims;
  std::vector<double> elements;  ///< Row-major.
};

struct Attribute {
  std::vector<double> numbers;  ///< One, or a list; floats and integers alike.
  std::string text;
  std::string tensor;  ///< For `parse_value`.
};

struct Node {
  std::string type;
  std::vector<std::string> inputs, outputs;
  std::map<std::string, Attribute> attributes;
};

struct Model {
  std::int64_t opset = 0;
  std::vector<Node> nodes;
  std::vector<std::string> initializers;     ///< For `parse_value`.
  std::vector<std::string> inputs, outputs;  ///< The inputs include the initializers.
  bool tensors_only = true;                  ///< No input or output is a sequence or an optional.
};

Model read_model(const std::string& path);
Value read_value(const std::string& path);

/// From a serialised `TensorProto`. Throws `Lacks` for a type that `DataType` does not name.
Value parse_value(const std::string& message, std::string* name = nullptr);

}  // namespace lathe::test::onnx
