// A graph as the passes see it: values, and the nodes that make them. Nothing here depends on a type or a back end.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "lathe/ops/activate.hpp"
#include "lathe/ops/concatenate.hpp"
#include "lathe/ops/elementwise.hpp"
#include "lathe/ops/pad.hpp"
#include "lathe/ops/tail.hpp"
#include "lathe/ops/window.hpp"

namespace lathe::detail::graph {

/// An index into `Topology::values`.
using ValueId = std::size_t;

inline std::int64_t bytes_of(const Operand& x) { return x.shape.size() * x.type.bytes; }

/// `x` with another shape and no gaps. Its size must have been checked.
inline Operand densely(Operand x, const Shape<NHWC>& shape) {
  x.shape = shape;
  std::int64_t stride = 1;
  for (std::size_t i = x.order.size(); i-- > 0;)
    x.strides[x.order[i]] = std::exchange(stride, stride * shape[x.order[i]]);
  return x;
}

inline bool is_dense(const Operand& x) {
  const Position strides = densely(x, x.shape).strides;
  return x.empty() || std::ranges::all_of(
                          x.order, [&](Axis axis) { return x.shape[axis] == 1 || x.strides[axis] == strides[axis]; });
}

/// Whether equal bytes mean equal values in both.
inline bool coded_alike(const Operand& a, const Operand& b) {
  return a.type.name == b.type.name && a.quantization == b.quantization;
}

struct Value {
  enum class Origin : std::uint8_t { node, input, constant };

  Operand description;  ///< Dense, and without an address.
  Origin origin = Origin::node;
  std::string name{};
  std::vector<std::byte> bytes{};  ///< A constant's, until the back end has them.
};

// ---- What the passes know of a node. Most operators have no role, and need none.

/// The same elements in the same order.
struct Reshaping {
  std::function<Shape<NHWC>(const Shape<NHWC>&)> shape{};  ///< Empty for a plain copy.
};

struct Slicing {
  Axis axis = Axis::c;
  Range range{};
  std::optional<std::int64_t> whole{};  ///< The size that the axis must have, in a split.
};

struct Converting {};

struct Activating {
  Activation activation;
  MakeTableTail make_tail = nullptr;
};

struct Combining {
  Elementwise kind;
  Activation activation;
  MakePairTail make_tail = nullptr;
};

/// y = activation(scale x + offset), with one of each for each channel.
struct Scaling {
  std::vector<double> scale, offset;
  Activation activation;
};

/// The node is a `Chain`.
struct Chaining {};

using Role = std::variant<std::monostate, Reshaping, Slicing, ConcatenateParams, Converting, PadParams, Activating,
                          Combining, Scaling, Chaining>;

class Node;

/// The one node that reads a layer's result.
struct Follower {
  const Node& node;
  const Operand& x;    ///< That result.
  const Operand& y;    ///< The follower's own.
  const Value* other;  ///< Its second operand, if it has one.
  bool x_is_first;
};

/// A constant border along the height and the width.
struct Frame {
  Padding padding;
  bool zero;    ///< Whether it holds a real 0.
  bool lowest;  ///< Whether no cell inside it is less.
};

class Node {
 public:
  Node() = default;
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  virtual ~Node() = default;

  /// Throws unless the operator takes these inputs, and an output of this quantisation.
  virtual Shape<NHWC> output_shape(std::span<const Operand> x, const Quantization& quantization) const = 0;

  /// If it has a `second_output`.
  virtual Shape<NHWC> second_shape(std::span<const Operand> /*x*/) const { return {}; }

  // Each of these two returns whether the node now does that work itself.
  virtual bool absorb_frame(const Frame& /*frame*/) { return false; }
  virtual bool absorb_follower(const Follower& /*follower*/) { return false; }

  /// Its window on its first input, if it can make any band of rows apart and get the very same results.
  virtual std::optional<Window> window_in_bands(const Shape<NHWC>& /*x*/) const { return {}; }

  /// Whether no result is under 0.
  virtual bool rectifies() const { return false; }

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&role);
  }

  /// Such a node has no kernel: the plan makes its result a view, or else it is a copy.
  bool is_view() const { return as<Reshaping>() != nullptr || as<Slicing>() != nullptr; }

  std::string operation;
  std::vector<ValueId> inputs;
  ValueId output = 0;
  std::optional<ValueId> second_output;  ///< Indices or a count, in `S32`.
  Role role;
  unsigned in_place = 0;  ///< A bit for each input whose place the output may take.
  int followers = 0;      ///< How many it has absorbed.
  bool on_host = false;   ///< Whether its tensors leave the back end's device.
};

class ViewNode final : public Node {
 public:
  ViewNode(std::string_view name, Role view) {
    operation = name;
    role = std::move(view);
  }

  Shape<NHWC> output_shape(std::span<const Operand> x, const Quantization& /*quantization*/) const override {
    Check check(operation);
    Shape<NHWC> shape = x[0].shape;
    if (const auto* const slicing = as<Slicing>()) {
      const auto& [axis, range, whole] = *slicing;
      check.enumerator("axis", axis, Axis::c);
      check.that(range.end <= shape[axis], range.size(), " steps from ", range.begin, " do not fit the axis ",
                 name_of(axis), " of size ", shape[axis]);
      check.that(whole.value_or(shape[axis]) == shape[axis], "the sizes add up to ", whole.value_or(0),
                 ", and the axis ", name_of(axis), " has ", shape[axis]);
      shape[axis] = range.size();
    } else if (as<Reshaping>()->shape) {
      shape = as<Reshaping>()->shape(shape);
      if (check.sizes("the new shape", shape)) {
        check.that(shape.size() == x[0].shape.size(), "the new shape must have ", x[0].shape.size(), " elements, got ",
                   shape.size());
      }
    }
    check.enforce();
    return shape;
  }
};

/// Each node comes after those that make its inputs. An output is the result of a node that nothing reads.
struct Topology {
  std::vector<Value> values;
  std::vector<std::unique_ptr<Node>> nodes;
  std::vector<ValueId> inputs, outputs;
};

/// Gives a node's results their shapes, from the description of each of its inputs. `second` may be null.
template <class Describe>
void shape_results(const Node& node, const Describe& describe_input, Operand& y, Operand* second) {
  std::vector<Operand> x;
  x.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) x.push_back(describe_input(id));
  y = densely(y, node.output_shape(x, y.quantization));
  if (second != nullptr) *second = densely(*second, node.second_shape(x));
}

}  // namespace lathe::detail::graph
