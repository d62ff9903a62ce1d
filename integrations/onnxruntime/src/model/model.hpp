// An ONNX graph in a form that can be rewritten. It lives while the provider decides what to take.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/constant.hpp"

namespace lathe::provider {

/// Throws the reason why a node stays with ONNX Runtime.
inline void require(bool condition, std::string_view reason) {
  if (!condition) throw std::runtime_error(std::string(reason));
}

struct Node;

struct Value {
  std::string name;
  Element type = Element::f32;
  Ints dims{};  ///< As declared, with -1 for a free one. There are none if the rank is unknown.
  bool is_output = false;
  std::function<SharedConstant()> load{};  ///< Only a constant has it, and a large one may never be needed.

  bool is_sizes = false;  ///< Whether it is a few numbers that follow from the shapes of tensors.
  Node* producer = nullptr;
  std::vector<Node*> consumers{};

  /// Null unless it is one.
  const SharedConstant& constant() {
    if (load && !loaded) loaded = load();
    return loaded;
  }

  /// If it is a constant with one element.
  std::optional<double> scalar();

  /// Null unless that is all that reads it.
  Node* only_consumer() const { return consumers.size() == 1 && !is_output ? consumers[0] : nullptr; }

  SharedConstant loaded{};
};

using Attribute = std::variant<std::int64_t, float, std::string, Ints>;

struct Node {
  std::string op;  ///< With its domain and a dot before it, unless that is ONNX's own.
  int version = 0;
  std::vector<Value*> inputs{}, outputs{};  ///< An absent one is null.
  std::map<std::string, Attribute, std::less<>> attributes{};
  std::vector<std::size_t> origins{};  ///< The runtime's nodes that it stands for, or for a part of.

  Value* input(std::size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }

  template <class T>
  T attribute(std::string_view name, const T& otherwise) const {
    const auto found = attributes.find(name);
    return found == attributes.end() ? otherwise : std::get<T>(found->second);
  }

  std::int64_t number(std::string_view name, std::int64_t otherwise = 0) const { return attribute(name, otherwise); }
};

class Model {
 public:
  using Nodes = std::list<Node>;

  /// Each comes after those that make its inputs.
  Nodes nodes;

  Value* add(Value value) { return &values_.emplace_back(std::move(value)); }

  /// One that the runtime does not know of.
  Value* add_value(Element type, Ints dims = {}, SharedConstant constant = {});

  Node& insert(Nodes::iterator before, Node node);
  void remove(Node* node);

  /// Whether nothing but `last` and the `others` reads what those make.
  static bool is_closed(const Node& last, const std::vector<Node*>& others);

  /// If so, `last` takes over the operator, the inputs and the attributes of `whole`, and the others go.
  bool fuse(Node& last, std::vector<Node*> others, Node whole);

 private:
  std::deque<Value> values_;
};

/// Spells each QLinear operator as the float one between DequantizeLinear and QuantizeLinear.
void expand_qlinear(Model& model);

/// Makes one node of each activation, norm, attention and dynamically quantised product that takes several.
void fuse_patterns(Model& model);

/// `values` with the scales and the zero points of a DequantizeLinear. `zero_points` may be null.
SharedConstant dequantized(const Constant& values, const Constant& scales, const Constant* zero_points,
                           std::int64_t axis);

}  // namespace lathe::provider
