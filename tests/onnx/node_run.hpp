// What the rule for an ONNX operator works with. The rules are in the files named *_nodes.cpp.
#pragma once

#include <array>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "lathe/ops/activate.hpp"
#include "lathe/ops/elementwise.hpp"
#include "lathe/ops/reduce.hpp"
#include "onnx/nodes.hpp"

namespace lathe::test::onnx {

/// Which of Lathe's axes each of a value's is. The others have the size 1.
using AxisList = std::vector<Axis>;

/// As broadcasting aligns them.
inline AxisList last_axes(std::size_t rank, const std::array<Axis, 4>& order = NCHW::order) {
  if (rank > 4) throw Lacks("more than four axes");
  return {order.end() - static_cast<std::ptrdiff_t>(rank), order.end()};
}

/// A batch of signals is a batch of images of height 1.
inline AxisList image_axes(std::size_t rank) {
  return rank == 3 ? AxisList{Axis::n, Axis::c, Axis::w} : last_axes(rank);
}

/// Calls `visit(index in the value, index in the array)` for each element.
void pair_elements(const Sizes& shape, const AxisList& axes, const auto& visit) {
  const Position strides{shape.h * shape.w * shape.c, shape.w * shape.c, shape.c, 1};
  std::array<int64_t, 4> size{1, 1, 1, 1};
  std::array<int64_t, 4> step{};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    size.at(4 - axes.size() + i) = shape[axes[i]];
    step.at(4 - axes.size() + i) = strides[axes[i]];
  }
  std::size_t index = 0;
  for (int64_t row = 0; row < size[0] * size[1] * size[2]; ++row) {
    const int64_t first =
        row / (size[1] * size[2]) * step[0] + row / size[2] % size[1] * step[1] + row % size[2] * step[2];
    for (int64_t i = 0, count = size[3], stride = step[3]; i < count; ++i) visit(index++, first + i * stride);
  }
}

/// Plain 8-bit integers are quantised ones with the scale 1. 64-bit numbers are taken in 32 bits, which those of the
/// cases allow.
inline constexpr std::array<std::pair<DataType, Type>, 9> types{{{DataType::float64, Type::f32},
                                                                 {DataType::int64, Type::s32},
                                                                 {DataType::boolean, Type::u8},
                                                                 {DataType::float32, Type::f32},
                                                                 {DataType::float16, Type::f16},
                                                                 {DataType::uint8, Type::qasymm8},
                                                                 {DataType::int8, Type::qasymm8_signed},
                                                                 {DataType::int32, Type::s32},
                                                                 {DataType::int16, Type::s16}}};

inline Type type_of(DataType type) {
  for (const auto& [theirs, ours] : types) {
    if (theirs == type) return ours;
  }
  throw Lacks("the type " + name_of(type));
}

inline Dims whole(const Values& numbers) { return {numbers.begin(), numbers.end()}; }

inline std::size_t index_of(int64_t axis, std::size_t rank) {
  return static_cast<std::size_t>(axis < 0 ? axis + static_cast<int64_t>(rank) : axis);
}

inline Array scalar(const Array& like, double value) { return filled(like.format, {}, {value}); }

class NodeRun {
 public:
  using Rule = void (*)(NodeRun&);

  NodeRun(Case& test, Node node, int64_t opset, std::vector<const Value*> inputs)
      : test_(test), node_(std::move(node)), opset_(opset), inputs_(std::move(inputs)) {}

  NodeResult run(Rule rule) {
    rule(*this);
    if (!node_.attributes.empty()) fail("the attribute " + node_.attributes.begin()->first + " was ignored");
    return std::move(result_);
  }

  const Node& node() const { return node_; }
  int64_t opset() const { return opset_; }
  Order order() const { return test_.format.order; }
  const std::vector<const Value*>& inputs() const { return inputs_; }
  std::vector<Value>& outputs() { return result_.outputs; }

  // Attributes, which are struck off as they are read, and inputs.

  bool has(const std::string& name) const { return node_.attributes.contains(name); }
  Attribute take(const std::string& name) { return has(name) ? node_.attributes.extract(name).mapped() : Attribute{}; }
  std::string word(const std::string& name, const std::string& absent) { return has(name) ? take(name).text : absent; }
  float real(const std::string& name, double absent) {
    return static_cast<float>(has(name) ? take(name).numbers.at(0) : absent);
  }
  int64_t integer(const std::string& name, int64_t absent) { return has(name) ? integers(name).at(0) : absent; }
  Dims integers(const std::string& name) { return whole(take(name).numbers); }

  void refuse_if_set(const std::string& name) {
    if (integer(name, 0) != 0) throw Lacks(name);
  }

  /// The value that `choices` gives the attribute's word. Other words are options that Lathe lacks.
  template <class Choice>
  Choice choose(const std::string& name, std::initializer_list<std::pair<const char*, Choice>> choices) {
    const std::string given = word(name, choices.begin()->first);
    for (const auto& [spelling, choice] : choices) {
      if (given == spelling) return choice;
    }
    throw Lacks(node_.type + " with " + name + " " + given);
  }

  Size2d size2d(const std::string& name, int64_t absent) {
    const Dims sizes = integers(name);
    return sizes.empty() ? Size2d(absent) : Size2d(sizes.size() == 2 ? sizes.front() : absent, sizes.back());
  }

  bool has_input(std::size_t i) const { return i < inputs_.size() && inputs_[i] != nullptr; }
  const Value& input(std::size_t i) const { return *inputs_.at(i); }
  std::size_t rank() const { return input(0).dims.size(); }
  std::vector<float> floats(std::size_t i) const { return {input(i).elements.begin(), input(i).elements.end()}; }

  /// Later operator sets have as inputs what earlier ones have as attributes.
  Values operand(std::size_t i, const std::string& name) {
    return has_input(i) ? input(i).elements : take(name).numbers;
  }

  Axis axis_of(int64_t axis) const { return last_axes(rank()).at(index_of(axis, rank())); }

  /// From a scale, and the zero point after it.
  Quantization quantization(std::size_t i) const {
    if (input(i).elements.size() > 1) throw Lacks("activations with a scale for each channel");
    return {floats(i).at(0), has_input(i + 1) ? static_cast<std::int32_t>(input(i + 1).elements.at(0)) : 0};
  }

  // Between ONNX's values and the harness's arrays.

  /// Every operator but those that only move elements needs a compute type.
  Array load(const Value& value, const AxisList& axes, bool any_type = false) const {
    const Type type = type_of(value.type);
    if (!any_type && !info(type).floating && !info(type).quantized) throw Lacks("arithmetic on " + name_of(value.type));
    Sizes shape;
    for (std::size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = value.dims.at(i);
    Array array({type, test_.format.order}, shape);
    const double* const elements = value.elements.data();
    pair_elements(shape, axes, [&](std::size_t from, int64_t to) { array.set(to, elements[from]); });
    return array;
  }
  Array tensor(std::size_t i) const { return load(input(i), last_axes(input(i).dims.size())); }
  Array any_tensor(std::size_t i) const { return load(input(i), last_axes(input(i).dims.size()), true); }
  Array image(std::size_t i) const { return load(input(i), image_axes(input(i).dims.size())); }

  void give(const Array& array, const AxisList& axes) {
    Value& value = result_.outputs.emplace_back();
    for (const auto& [theirs, ours] : types) value.type = ours == array.format.type ? theirs : value.type;
    for (const Axis axis : axes) value.dims.push_back(array.shape[axis]);
    value.elements.resize(static_cast<std::size_t>(array.size()));
    double* const elements = value.elements.data();
    pair_elements(array.shape, axes, [&](std::size_t to, int64_t from) { elements[to] = array.get(from); });
  }
  void give(const Array& array) { give(array, last_axes(rank())); }
  void give_image(const Array& array) { give(array, image_axes(rank())); }

  void give_reduced(const Array& array, Axes reduced) {
    AxisList axes = last_axes(rank());
    if (integer("keepdims", 1) == 0) std::erase_if(axes, [&](Axis axis) { return reduced.contains(axis); });
    give(array, axes);
  }

  // Calls of Lathe.

  void call(const Call& bound, const Arguments& arguments, bool may_allocate = false) {
    test_.run(bound, arguments, may_allocate);
    ++result_.calls;
  }

  /// Into an array of the input's type.
  Array apply(const Call& bound, const Array& x, const Sizes& shape, const Quantization& output = {}) {
    Array y(x.format, shape, output.scale > 0 ? output : x.quantization);
    call(bound, {in(x), out(y)});
    return y;
  }

  Array activated(const Activation& activation, const Array& x) {
    return apply(suite().bind(ActivateParams{activation}), x, x.shape);
  }
  Array scaled(float factor, const Array& x) { return factor == 1 ? x : activated(Activation::linear(factor, 0), x); }

  Array combined(Elementwise kind, const Array& a, const Array& b) {
    Array y(a.format, output_shape(ElementwiseParams{}, a.shape, b.shape));
    call(suite().bind(kind, ElementwiseParams{}), {in(a), in(b), out(y)});
    return y;
  }

  Array reduced(Reduce kind, Axes axes, const Array& x) {
    return apply(suite().bind(ReduceParams{kind, axes}), x, output_shape(ReduceParams{kind, axes}, x.shape));
  }

 private:
  Case& test_;
  Node node_;
  int64_t opset_;
  std::vector<const Value*> inputs_;
  NodeResult result_;
};

/// By the operator's name in ONNX.
using Rules = std::map<std::string, NodeRun::Rule>;

Rules copying_rules();
Rules elementwise_rules();
Rules indexing_rules();
Rules matrix_rules();
Rules reduction_rules();
Rules window_rules();

}  // namespace lathe::test::onnx
