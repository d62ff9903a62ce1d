#include "rules/reader.hpp"

#include <algorithm>
#include <cmath>

namespace lathe::provider {
namespace {

/// That of the nearest DequantizeLinear that bytes come to.
Coding coding_ahead(const Value& bytes) {
  std::vector<const Value*> reached{&bytes};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (const Node* const node : reached[i]->consumers) {
      if (node->op == "DequantizeLinear") return coding_of(*node);
      const Value* const y = node->outputs[0];
      if (y != nullptr && is_byte(y->type) && std::ranges::count(reached, y) == 0) reached.push_back(y);
    }
  }
  return std::nullopt;
}

}  // namespace

Coding coding_of(const Node& node) {
  const Element type = (node.op == "QuantizeLinear" ? node.outputs[0] : node.inputs[0])->type;
  Value* const scale = node.input(1);
  if (!is_byte(type) || scale == nullptr || scale->type != Element::f32) return std::nullopt;
  const auto step = static_cast<float>(scale->scalar().value_or(0));
  const std::optional<double> zero_point = node.input(2) != nullptr ? node.input(2)->scalar() : 0;
  if (!std::isnormal(step) || step < 0 || !zero_point) return std::nullopt;
  return Quantization{step, static_cast<std::int32_t>(*zero_point) + (type == Element::i8 ? 128 : 0)};
}

Value& Reader::value(std::size_t index) const {
  require(has(index), "an input is missing");
  return *node.inputs[index];
}

Operand Reader::tensor(std::size_t index) const {
  Value& x = value(index);
  require(x.type == Element::f32, "its tensors are not of float32");
  const bool dequantized = x.producer != nullptr && x.producer->op == "DequantizeLinear";
  return {x.name, x.constant(), dequantized ? coding_of(*x.producer) : std::nullopt};
}

Operand Reader::any(std::size_t index) {
  Value& x = value(index);
  if (x.is_sizes) {
    for (Value* const y : node.outputs) y->is_sizes = true;
    return sizes(index);
  }
  if (is_byte(x.type) && !x.load) return {x.name, {}, coding_ahead(x)};
  return tensor(index);
}

Operand Reader::sizes(std::size_t index) {
  Value& x = value(index);
  require(x.type != Element::other && (x.load || x.is_sizes),
          "its sizes or indices are neither constant nor made from shapes");
  if (!x.load) call.sizes.insert(x.name);
  return {x.name, x.constant()};
}

bool Reader::works_on_sizes() {
  const auto is_small = [](const Value* x) {
    return x->is_sizes || (x->load && x->dims.size() <= 1 && product(x->dims) <= 64);
  };
  const bool found = std::ranges::all_of(node.inputs, is_small) && std::ranges::any_of(node.inputs, &Value::is_sizes);
  if (found) node.outputs[0]->is_sizes = true;
  return found;
}

const SharedConstant& Reader::constant(std::size_t index) const {
  require(static_cast<bool>(value(index).load), "its weights or parameters are not constant");
  return value(index).constant();
}

std::vector<float> Reader::factors(std::size_t index) const {
  if (!has(index)) return {};
  std::vector<float> values = constant(index)->floats();
  require(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }), "its weights are not finite");
  return values;
}

Ints Reader::list(std::string_view name, std::size_t index, const Ints& otherwise) const {
  return has(index) ? constant(index)->integers() : node.attribute(name, otherwise);
}

Coding Reader::wanted() const {
  const Node* next = node.outputs[0]->only_consumer();
  if (next != nullptr && (next->op == "Relu" || next->op == "Clip")) next = next->outputs[0]->only_consumer();
  return next != nullptr && next->op == "QuantizeLinear" ? coding_of(*next) : std::nullopt;
}

double Reader::results() const {
  const Ints& dims = node.outputs[0]->dims;
  double count = dims.empty() ? 1 << 16 : 1;
  for (std::size_t i = 0; i < dims.size(); ++i)
    count *= static_cast<double>(dims[i] >= 0 ? dims[i] : i == 0 && dims.size() > 2 ? 1 : 64);
  return count;
}

void Reader::require_one_output() const {
  require(std::all_of(node.outputs.begin() + 1, node.outputs.end(), [](const Value* y) { return y == nullptr; }),
          "it has more than one output");
}

Call read(const Node& node) {
  static const Rules rules = [] {
    Rules all;
    for (const auto family : {attention_rules, layer_rules, move_rules, norm_rules, value_rules, window_rules})
      all.merge(family());
    return all;
  }();
  const auto rule = rules.find(node.op);
  require(rule != rules.end(), "the provider lacks this operator");
  require(!node.outputs.empty() && node.outputs[0] != nullptr, "it has no first output");
  Reader reader(node);
  reader.call.lower = rule->second(reader);
  for (const Value* const y : node.outputs) {
    if (y != nullptr) reader.call.outputs.push_back(y->name);
  }
  return std::move(reader.call);
}

}  // namespace lathe::provider
