// What a network works out for one set of input sizes: each value's shape and place, and the steps.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lathe/graph/arguments.hpp"
#include "lathe/graph/bands.hpp"
#include "lathe/graph/fusion.hpp"
#include "lathe/graph/memory_plan.hpp"
#include "lathe/ops/convolution.hpp"

namespace lathe {

struct NetworkOptions {
  /// Without it each node is a step with a result of its own, which `Network::trace` can show.
  bool fuse = true;
  /// Sizes at which the activations, the inputs and the outputs take more than this are refused, and never allocated.
  std::int64_t max_bytes = std::numeric_limits<std::int64_t>::max();
  /// For each F32 `Conv2d` and `FullyConnected`.
  Precision precision = Precision::full;
  /// On `Cpu`, layers whose results would crowd a cache of this size run together, in bands of rows. 0 turns that off.
  std::int64_t cache_bytes = 512 << 10;
};

namespace detail::graph {

/// Calls `body`, and puts the name of the node's result in front of any refusal.
void blaming([[maybe_unused]] const Topology& graph, [[maybe_unused]] const Node& node, const auto& body) {
#ifdef __cpp_exceptions
  try {
    body();
  } catch (const Error& error) {
    const std::string& name = graph.values[node.output].name;
    if (name.empty()) throw;
    fail(join({name, ": ", error.what()}));
  }
#else
  body();
#endif
}

inline std::size_t find_port(std::span<const Port> ports, const char* kind, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return static_cast<std::size_t>(found - ports.begin());
  std::string names;
  for (const Port& port : ports) names += join({names.empty() ? "'" : ", '", port.name, "'"});
  fail(join({"Network: no ", kind, " is named '", name, "'; there ", ports.size() == 1 ? "is " : "are ",
             ports.empty() ? "none" : names.c_str()}));
}

class Schedule {
 public:
  /// Without `shapes`, the inputs have the sizes that the graph was built with. The graph must outlive it.
  /// Bands are planned for so many threads, and with 0 there are none.
  Schedule(const Topology& graph, const NetworkOptions& options, std::span<const Shape<NHWC>> shapes, int threads)
      : graph_(&graph) {
    Check check("Network");
    check.that(!graph.outputs.empty(), "the graph has no output");
    std::vector<Operand> values;
    values.reserve(graph.values.size());
    for (const Value& value : graph.values) values.push_back(value.description);
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      Operand& x = values[graph.inputs[i]];
      if (check.sizes("an input", shapes[i], x.order)) x = densely(x, shapes[i]);
    }
    check.enforce();
    for (const auto& node : graph.nodes) {
      Operand* const second = node->second_output ? &values[*node->second_output] : nullptr;
      blaming(graph, *node,
              [&] { shape_results(*node, [&](ValueId id) { return values[id]; }, values[node->output], second); });
    }
    const bool bands = options.fuse && threads > 0;
    const BandBudget budget{bands ? std::min(options.cache_bytes, std::int64_t{1} << 30) : 0, threads};
    memory = MemoryPlanner::plan(graph, ChainFinder::steps(graph, values, budget, chains_), values, options.fuse);

    add_ports("input", graph.inputs);
    add_ports("output", graph.outputs);
    std::int64_t total = memory.arena_bytes;
    for (const Operand& view : views) total = std::min(total + bytes_of(view), std::int64_t{1} << 62);
    const std::int64_t most = std::min<std::int64_t>(options.max_bytes, std::numeric_limits<std::ptrdiff_t>::max() / 4);
    check.that(total <= most, "the activations need ", total, " bytes, and max_bytes allows ", most);
    check.enforce();
  }

  Port port(ValueId id) const { return port_of(graph_->values[id].name, memory.places[id].view); }

  MemoryPlan memory;

  // For each input, and then for each output:
  std::vector<Port> ports;
  std::vector<Operand> views;
  std::vector<std::string> labels;  ///< For messages.

 private:
  void add_ports(const char* kind, const std::vector<ValueId>& ids) {
    for (std::size_t i = 0; i < ids.size(); ++i) {
      ports.push_back(port(ids[i]));
      views.push_back(memory.places[ids[i]].view);
      const std::string& name = ports.back().name;
      labels.push_back(name.empty() ? join({kind, " ", i}) : join({kind, " '", name, "'"}));
    }
  }

  const Topology* graph_;
  std::vector<std::unique_ptr<Chain>> chains_;
};

}  // namespace detail::graph
}  // namespace lathe
