// The fields' numbers are those of onnx.proto.
#include "onnx/model.hpp"

#include <array>
#include <cstring>
#include <fstream>
#include <protozero/pbf_reader.hpp>
#include <sstream>

#include "lathe/core/half.hpp"

namespace lathe::test::onnx {
namespace {

using Message = protozero::pbf_reader;

std::string read_file(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

template <class Element>
std::vector<double> unpack(const std::string& bytes) {
  std::vector<Element> elements(bytes.size() / sizeof(Element));
  if (!elements.empty())
    std::memcpy(static_cast<void*>(elements.data()), bytes.data(), elements.size() * sizeof(Element));
  return {elements.begin(), elements.end()};
}

std::vector<double> unpack(DataType type, const std::string& bytes) {
  switch (type) {
    case DataType::float32: return unpack<float>(bytes);
    case DataType::float64: return unpack<double>(bytes);
    case DataType::boolean:
    case DataType::uint8: return unpack<std::uint8_t>(bytes);
    case DataType::int8: return unpack<std::int8_t>(bytes);
    case DataType::int16: return unpack<std::int16_t>(bytes);
    case DataType::int32: return unpack<std::int32_t>(bytes);
    case DataType::int64: return unpack<std::int64_t>(bytes);
    case DataType::float16: return unpack<Half>(bytes);
  }
  throw Lacks("the type " + name_of(type));
}

void parse_attribute(Message message, Node& node) {
  std::string name;
  Attribute attribute;
  while (message.next()) {
    switch (message.tag()) {
      case 1: name = message.get_string(); break;
      case 2:
      case 7: attribute.numbers.push_back(message.get_float()); break;
      case 3:
      case 8: attribute.numbers.push_back(static_cast<double>(message.get_int64())); break;
      case 4: attribute.text = message.get_string(); break;
      case 5: attribute.tensor = message.get_string(); break;
      default: message.skip();
    }
  }
  node.attributes[name] = attribute;
}

Node parse_node(Message message) {
  Node node;
  while (message.next()) {
    switch (message.tag()) {
      case 1: node.inputs.push_back(message.get_string()); break;
      case 2: node.outputs.push_back(message.get_string()); break;
      case 4: node.type = message.get_string(); break;
      case 5: parse_attribute(message.get_message(), node); break;
      default: message.skip();
    }
  }
  return node;
}

/// Returns the name in a `ValueInfoProto`.
std::string parse_port(Message message, Model& model) {
  std::string name;
  while (message.next()) {
    switch (message.tag()) {
      case 1: name = message.get_string(); break;
      case 2: model.tensors_only &= message.get_message().next(1); break;
      default: message.skip();
    }
  }
  return name;
}

void parse_graph(Message message, Model& model) {
  while (message.next()) {
    switch (message.tag()) {
      case 1: model.nodes.push_back(parse_node(message.get_message())); break;
      case 5: model.initializers.push_back(message.get_string()); break;
      case 11: model.inputs.push_back(parse_port(message.get_message(), model)); break;
      case 12: model.outputs.push_back(parse_port(message.get_message(), model)); break;
      default: message.skip();
    }
  }
}

}  // namespace

std::string name_of(DataType type) {
  static constexpr std::array names{"undefined", "float",  "uint8",     "int8",       "uint16",  "int16",
                                    "int32",     "int64",  "string",    "bool",       "float16", "double",
                                    "uint32",    "uint64", "complex64", "complex128", "bfloat16"};
  return names.at(static_cast<std::size_t>(type));
}

Model read_model(const std::string& path) {
  const std::string content = read_file(path);
  Model model;
  for (Message graph(content); graph.next(7);) parse_graph(graph.get_message(), model);
  Message imports(content);
  if (imports.next(8)) {
    for (Message opset = imports.get_message(); opset.next(2);) model.opset = opset.get_int64();
  }
  return model;
}

Value read_value(const std::string& path) { return parse_value(read_file(path)); }

Value parse_value(const std::string& message, std::string* name) {
  Value value;
  std::string bytes;
  std::vector<double> listed;
  std::size_t count = 1;
  for (Message tensor(message); tensor.next();) {
    if (tensor.tag() == 1) {
      count *= static_cast<std::size_t>(value.dims.emplace_back(tensor.get_int64()));
    } else if (tensor.tag() == 2) {
      value.type = static_cast<DataType>(tensor.get_int32());
    } else if (tensor.tag() == 4 || tensor.tag() == 9 || tensor.tag() == 10) {  // Packed floats are their raw bytes.
      bytes = tensor.get_string();
    } else if (tensor.tag() == 5 || tensor.tag() == 7) {
      for (const std::int64_t number : tensor.get_packed_int64()) listed.push_back(static_cast<double>(number));
    } else if (tensor.tag() == 8 && name != nullptr) {
      *name = tensor.get_string();
    } else {
      tensor.skip();
    }
  }
  value.elements = unpack(value.type, bytes);
  if (value.elements.empty() && value.type != DataType::float16) value.elements = listed;
  if (value.elements.size() != count) throw std::runtime_error("a tensor's elements are not where they were expected");
  return value;
}

}  // namespace lathe::test::onnx
