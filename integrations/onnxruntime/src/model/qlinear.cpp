// The QLinear operators say no more than a float one between DequantizeLinear and QuantizeLinear does.
#include <map>
#include <string_view>

#include "model/model.hpp"

namespace lathe::provider {
namespace {

/// A quantised input is three: the tensor, its scale and its zero point.
struct Form {
  std::string_view op;
  std::size_t first_input, inputs;  ///< With 0 inputs, they run to the end.
  std::size_t output_scale;
  std::size_t bias = 0;  ///< If it has one.
};

const Form* form_of(const Node& node) {
  static const std::map<std::string_view, Form> forms{
      {"QLinearConv", {"Conv", 0, 2, 6, 8}},
      {"QLinearMatMul", {"MatMul", 0, 2, 6}},
      {"com.microsoft.QGemm", {"Gemm", 0, 2, 7, 6}},
      {"com.microsoft.QLinearAdd", {"Add", 0, 2, 6}},
      {"com.microsoft.QLinearAveragePool", {"AveragePool", 0, 1, 3}},
      {"com.microsoft.QLinearConcat", {"Concat", 2, 0, 0}},
      {"com.microsoft.QLinearGlobalAveragePool", {"GlobalAveragePool", 0, 1, 3}},
      {"com.microsoft.QLinearLeakyRelu", {"LeakyRelu", 0, 1, 3}},
      {"com.microsoft.QLinearMul", {"Mul", 0, 2, 6}},
      {"com.microsoft.QLinearSigmoid", {"Sigmoid", 0, 1, 3}},
      {"com.microsoft.QLinearSoftmax", {"Softmax", 0, 1, 3}},
  };
  const auto found = forms.find(node.op);
  const bool plain =
      node.number("channels_last") == 0 && (node.op != "com.microsoft.QGemm" || node.attribute("alpha", 1.0F) == 1);
  return found != forms.end() && plain && node.input(found->second.output_scale) != nullptr ? &found->second : nullptr;
}

}  // namespace

void expand_qlinear(Model& model) {
  for (auto place = model.nodes.begin(); place != model.nodes.end();) {
    const Form* const form = form_of(*place);
    const Node node = *place;
    if (form == nullptr) {
      ++place;
      continue;
    }
    model.remove(&*place++);
    Value* const result = model.add_value(Element::f32, node.outputs[0]->dims);
    Node plain{std::string(form->op), static_cast<int>(node.number("opset", 13)), {}, {result}, node.attributes,
               node.origins};
    const std::int64_t axis = form->op == "Conv" || node.number("transB") != 0 ? 0 : -1;
    const std::size_t end = form->inputs == 0 ? node.inputs.size() : 3 * form->inputs;
    for (std::size_t i = form->first_input; i < end; i += 3) {
      Value* const real = plain.inputs.emplace_back(model.add_value(Element::f32, node.inputs[i]->dims));
      model.insert(place, {"DequantizeLinear",
                           13,
                           {node.inputs[i], node.input(i + 1), node.input(i + 2)},
                           {real},
                           {{"axis", axis}},
                           node.origins});
    }
    if (form->bias != 0) plain.inputs.push_back(node.input(form->bias));
    model.insert(place, std::move(plain));
    model.insert(place, {"QuantizeLinear",
                         13,
                         {result, node.input(form->output_scale), node.input(form->output_scale + 1)},
                         node.outputs,
                         {},
                         node.origins});
  }
}

}  // namespace lathe::provider
