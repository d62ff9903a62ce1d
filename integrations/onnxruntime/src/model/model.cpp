#include "model/model.hpp"

#include <algorithm>
#include <utility>

namespace lathe::provider {
namespace {

void link(Node& node) {
  for (Value* const x : node.inputs) {
    if (x != nullptr) x->consumers.push_back(&node);
  }
}

void unlink(Node& node) {
  for (Value* const x : node.inputs) {
    if (x != nullptr) std::erase(x->consumers, &node);
  }
}

}  // namespace

std::optional<double> Value::scalar() {
  if (!load || type == Element::other || product(dims) != 1 || dims.size() > 1) return std::nullopt;
  return constant()->numbers().front();
}

Value* Model::add_value(Element type, Ints dims, SharedConstant constant) {
  Value* const value = add({std::string(1, '\0') + std::to_string(values_.size()), type, std::move(dims)});
  if (constant) value->load = [constant = std::move(constant)] { return constant; };
  return value;
}

Node& Model::insert(Nodes::iterator before, Node node) {
  Node& placed = *nodes.insert(before, std::move(node));
  link(placed);
  for (Value* const y : placed.outputs) {
    if (y != nullptr) y->producer = &placed;
  }
  return placed;
}

void Model::remove(Node* node) {
  unlink(*node);
  nodes.erase(std::ranges::find(nodes, node, [](Node& other) { return &other; }));
}

bool Model::is_closed(const Node& last, const std::vector<Node*>& others) {
  const auto inside = [&](const Node* node) { return node == &last || std::ranges::count(others, node) > 0; };
  return std::ranges::all_of(others, [&](const Node* node) {
    return std::ranges::all_of(node->outputs, [&](const Value* y) {
      return y == nullptr || (!y->is_output && std::ranges::all_of(y->consumers, inside));
    });
  });
}

bool Model::fuse(Node& last, std::vector<Node*> others, Node whole) {
  std::erase(others, &last);
  std::ranges::sort(others);
  others.erase(std::ranges::unique(others).begin(), others.end());
  if (!is_closed(last, others)) return false;
  whole.outputs = last.outputs;
  whole.origins.insert(whole.origins.end(), last.origins.begin(), last.origins.end());
  for (Node* const node : others) {
    whole.origins.insert(whole.origins.end(), node->origins.begin(), node->origins.end());
    remove(node);
  }
  unlink(last);
  last = std::move(whole);
  link(last);
  return true;
}

SharedConstant dequantized(const Constant& values, const Constant& scales, const Constant* zero_points,
                           std::int64_t axis) {
  Constant result = values;
  result.scales = scales.floats();
  result.zero_points = zero_points != nullptr ? zero_points->integers() : Ints{0};
  const std::size_t count = std::max(result.scales.size(), result.zero_points.size());
  require(count > 0 && scales.dims.size() <= 1, "its scales are in blocks");
  result.scales.resize(count, result.scales.at(0));
  result.zero_points.resize(count, result.zero_points.at(0));
  if (count > 1) {
    result.axis = static_cast<std::size_t>(axis < 0 ? axis + std::ssize(values.dims) : axis);
    require(result.axis < values.dims.size() && std::cmp_equal(values.dims[result.axis], count),
            "its scales do not fit their axis");
  }
  return std::make_shared<const Constant>(std::move(result));
}

}  // namespace lathe::provider
