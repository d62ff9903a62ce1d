// From the runtime's graph to a `Model`.
#include <map>
#include <optional>
#include <utility>

#include "ort.hpp"

namespace lathe::provider {
namespace {

std::optional<Attribute> read_attribute(Ort::ConstOpAttr attribute) {
  const auto single = [&]<class T>(T value) {
    Ort::ThrowOnError(attribute.GetValue(value).release());
    return Attribute(value);
  };
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT: return single(std::int64_t{});
    case ORT_OP_ATTR_FLOAT: return single(float{});
    case ORT_OP_ATTR_STRING: return single(std::string());
    case ORT_OP_ATTR_INTS: {
      Ints values;
      Ort::ThrowOnError(attribute.GetValueArray(values).release());
      return values;
    }
    default: return std::nullopt;
  }
}

}  // namespace

Element element_of(ONNXTensorElementDataType type) {
  switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: return Element::f32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8: return Element::u8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8: return Element::i8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32: return Element::i32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64: return Element::i64;
    default: return Element::other;
  }
}

Value describe(Ort::ConstValueInfo info) {
  Value value{info.GetName(), Element::other, {}, info.IsGraphOutput()};
  const OrtTypeInfo* type = nullptr;
  const Ort::Status status(Ort::GetApi().GetValueInfoTypeInfo(info, &type));
  if (!status.IsOK() || Ort::ConstTypeInfo(type).GetONNXType() != ONNX_TYPE_TENSOR) return value;
  const auto tensor = Ort::ConstTypeInfo(type).GetTensorTypeAndShapeInfo();
  value.type = element_of(tensor.GetElementType());
  value.dims = tensor.GetShape();
  return value;
}

void import_nodes(const std::vector<Ort::ConstNode>& nodes, Model& model) {
  std::map<std::string, Value*> values;
  const auto value_of = [&](Ort::ConstValueInfo info) -> Value* {
    if (static_cast<const OrtValueInfo*>(info) == nullptr) return nullptr;
    Value*& value = values[info.GetName()];
    if (value != nullptr) return value;
    value = model.add(describe(info));
    if (!info.IsConstantInitializer()) return value;
    value->load = [info, type = value->type] {
      require(type != Element::other, "its tensors are not of float32");
      Ort::ConstValue data;
      Ort::ThrowOnError(info.GetInitializer(data).release());
      return Constant::copy_of(type, data.GetTensorTypeAndShapeInfo().GetShape(), data.GetTensorRawData());
    };
    return value;
  };

  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const std::string domain = nodes[i].GetDomain();
    Node node{.op = (domain.empty() ? "" : domain + '.') + nodes[i].GetOperatorType(),
              .version = nodes[i].GetSinceVersion(),
              .origins = {i}};
    // What a branch or a loop reads from outside is an input too.
    for (const auto& inputs : {nodes[i].GetInputs(), nodes[i].GetImplicitInputs()}) {
      for (const Ort::ConstValueInfo& input : inputs) node.inputs.push_back(value_of(input));
    }
    for (const Ort::ConstValueInfo& output : nodes[i].GetOutputs()) node.outputs.push_back(value_of(output));
    for (const Ort::ConstOpAttr& attribute : nodes[i].GetAttributes()) {
      if (std::optional<Attribute> value = read_attribute(attribute))
        node.attributes[attribute.GetName()] = std::move(*value);
    }
    model.insert(model.nodes.end(), std::move(node));
  }
}

}  // namespace lathe::provider
