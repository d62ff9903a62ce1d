// All that a `Graph` does without knowing a type or a back end.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lathe/graph/topology.hpp"

namespace lathe::detail::graph {

/// A value of one graph.
struct Handle {
  const Topology* graph = nullptr;
  ValueId id = 0;
  Operand description;
};

/// A call that throws adds nothing.
class Builder {
 public:
  Handle input(const Operand& x, std::string_view name) {
    check_port(topology().inputs, name);
    const Handle value = add_source(x, Value::Origin::input);
    graph_->values.back().name = name;
    graph_->inputs.push_back(value.id);
    return value;
  }

  /// `bytes` are dense.
  Handle constant(const Operand& x, std::vector<std::byte> bytes) {
    const Handle value = add_source(x, Value::Origin::constant);
    graph_->values.back().bytes = std::move(bytes);
    return value;
  }

  /// Its own node makes it a value like no other, even if `x` is an input, a view or an output already.
  void output(const Handle& x, std::string_view name) {
    check_port(topology().outputs, name);
    const Handle value = add(std::make_unique<ViewNode>("output", Reshaping{}), {&x, 1}, x.description);
    graph_->values.back().name = name;
    graph_->outputs.push_back(value.id);
  }

  void name(const Handle& x, std::string_view name) {
    Value& value = topology().values[id_of(x)];
    if (value.origin == Value::Origin::node) value.name = name;
  }

  /// `y` has the type, the layout and the quantisation of the result. `second` has those of a second one, and becomes
  /// it.
  Handle add(std::unique_ptr<Node> node, std::span<const Handle> inputs, Operand y, Handle* second = nullptr) {
    std::vector<Value>& values = topology().values;
    for (const Handle& x : inputs) node->inputs.push_back(id_of(x));
    shape_results(
        *node, [&](ValueId id) { return values[id].description; }, y,
        second != nullptr ? &second->description : nullptr);
    const auto append = [&](const Operand& result) {
      values.push_back({result});
      return Handle{graph_.get(), values.size() - 1, result};
    };
    if (second != nullptr) node->second_output = (*second = append(second->description)).id;
    node->output = values.size();
    graph_->nodes.push_back(std::move(node));
    return append(y);
  }

  Handle reshape(const Handle& x, const std::array<Axis, 4>& order, Reshaping reshaping) {
    Operand y = x.description;
    y.order = order;
    return add(std::make_unique<ViewNode>("reshape", std::move(reshaping)), {&x, 1}, y);
  }

  Handle slice(const Handle& x, Axis axis, std::int64_t begin, std::int64_t count,
               std::optional<std::int64_t> whole = {}) {
    Check check("slice");
    check.within("begin", begin, 0, max_elements);
    check.within("count", count, 0, max_elements);
    check.enforce();
    return add(std::make_unique<ViewNode>("slice", Slicing{axis, {begin, begin + count}, whole}), {&x, 1},
               x.description);
  }

  std::vector<Handle> split(const Handle& x, Axis axis, std::span<const std::int64_t> sizes) {
    Check check("split");
    std::int64_t whole = 0;
    for (const std::int64_t size : sizes) whole += check.within("a size", size, 0, max_elements - whole) ? size : 0;
    check.enforce();
    std::vector<Handle> parts;
    for (std::int64_t begin = 0; const std::int64_t size : sizes)
      parts.push_back(slice(x, axis, std::exchange(begin, begin + size), size, whole));
    return parts;
  }

  Topology take() && {
    Topology whole = std::move(topology());
    graph_.reset();
    return whole;
  }

 private:
  Topology& topology() const {
    if (!graph_) fail("Graph: the graph was moved from");
    return *graph_;
  }

  ValueId id_of(const Handle& x) const {
    const std::vector<Value>& values = topology().values;
    // A new graph may have the address of one that is gone.
    const bool own = x.graph == graph_.get() && x.id < values.size() &&
                     coded_alike(values[x.id].description, x.description) &&
                     values[x.id].description.order == x.description.order;
    if (!own) fail("Graph: the value is not one of this graph's");
    return x.id;
  }

  void check_port(const std::vector<ValueId>& others, std::string_view name) const {
    const auto has_name = [&](ValueId id) { return graph_->values[id].name == name; };
    if (!name.empty() && std::ranges::any_of(others, has_name)) fail(join({"Graph: the name '", name, "' is taken"}));
  }

  Handle add_source(Operand x, Value::Origin origin) {
    Check check("Graph");
    const char* const name = origin == Value::Origin::input ? "an input" : "a constant";
    check.sizes(name, x.shape, x.order);
    check.quantization(name, x.type, x.quantization);
    check.enforce();
    x.address.reset();
    topology().values.push_back({densely(x, x.shape), origin});
    return {graph_.get(), graph_->values.size() - 1, graph_->values.back().description};
  }

  std::unique_ptr<Topology> graph_ = std::make_unique<Topology>();
};

/// `shape`, with a size of -1 standing for what the elements of `x` leave to it.
inline Shape<NHWC> fill_in_size(Shape<NHWC> shape, const Shape<NHWC>& x) {
  const std::span axes = NHWC::order;
  const auto free = std::ranges::find(axes, -1, [&](Axis axis) { return shape[axis]; });
  if (free == axes.end()) return shape;
  shape[*free] = 1;
  Check check("reshape");
  if (check.sizes("the new shape", shape)) {
    check.that(shape.size() > 0 && x.size() % shape.size() == 0, "no size for the -1 makes ", x.size(),
               " elements of the other sizes' ", shape.size());
  }
  check.enforce();
  shape[*free] = x.size() / shape.size();
  return shape;
}

}  // namespace lathe::detail::graph
