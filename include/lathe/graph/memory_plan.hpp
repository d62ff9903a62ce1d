// Where each value of a graph lies during a run, for one set of input sizes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "lathe/graph/topology.hpp"

namespace lathe::detail::graph {

/// A run's memory is a list of *regions*: the back end's arena, the constants, each input, and each output.
inline constexpr std::size_t arena_region = 0, constant_region = 1, first_port_region = 2;

/// Of each block of memory: a line of a GPU's cache.
inline constexpr std::int64_t block_alignment = 128;

struct Place {
  Operand view;  ///< It may have gaps.
  std::size_t region = arena_region;
  std::int64_t offset = 0;  ///< In bytes.

  /// `shape` from `begin` on along one axis.
  Place part(Axis axis, std::int64_t begin, const Shape<NHWC>& shape) const {
    Place place = *this;
    place.view.shape = shape;
    if (!place.view.empty()) place.offset += begin * view.strides[axis] * view.type.bytes;
    return place;
  }
};

/// Memory that is in use from one step to another, both included.
struct Block {
  std::int64_t bytes = 0;
  std::size_t first_step = 0, last_step = 0;
  std::int64_t offset = 0;
};

/// The largest block first, each in the lowest gap that lasts as long as it does. Returns the bytes that all take.
inline std::int64_t arrange(std::span<Block> blocks) {
  std::vector<Block*> by_size;
  for (Block& block : blocks) {
    if (block.bytes > 0) by_size.push_back(&block);
  }
  std::ranges::sort(by_size, {}, [](const Block* block) { return std::pair(-block->bytes, block); });
  std::vector<Block> by_offset;
  std::int64_t total = 0;
  for (Block* const block : by_size) {
    for (const Block& other : by_offset) {
      if (other.offset >= block->offset + block->bytes) break;
      if (other.first_step <= block->last_step && block->first_step <= other.last_step)
        block->offset = std::max(block->offset, other.offset + other.bytes);
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, block->offset, {}, &Block::offset), *block);
    total = std::max(total, block->offset + block->bytes);
    if (total > std::int64_t{1} << 60) fail("Network: the activations need more than 2^60 bytes");
  }
  return total;
}

struct MemoryPlan {
  std::vector<Place> places;       ///< For each value.
  std::vector<const Node*> steps;  ///< The nodes that are left with something to do.
  std::int64_t arena_bytes = 0, constant_bytes = 0;
};

class MemoryPlanner {
 public:
  /// `nodes` stand for the graph's, and `values` are its values at these sizes. Unless it `shares`, each gets memory of
  /// its own for as long as it lives.
  static MemoryPlan plan(const Topology& graph, std::span<const Node* const> nodes, std::span<const Operand> values,
                         bool shares) {
    MemoryPlanner planner(graph, nodes, values);
    for (std::size_t step = nodes.size(); shares && step-- > 0;) planner.put_inputs_in_result(*nodes[step]);
    for (std::size_t step = 0; shares && step < nodes.size(); ++step) planner.put_result_in_input(step);
    return std::move(planner).finish();
  }

 private:
  MemoryPlanner(const Topology& graph, std::span<const Node* const> nodes, std::span<const Operand> values)
      : nodes_(nodes), blocks_(values.size()), saved_copies_(values.size()), reshaped_(values.size()) {
    for (const Operand& value : values) {
      owners_.push_back(plan_.places.size());
      plan_.places.push_back({value});
    }
    std::size_t region = first_port_region;
    for (const auto* ports : {&graph.inputs, &graph.outputs}) {
      for (const ValueId id : *ports) plan_.places[id].region = region++;
    }
    for (std::size_t step = 0; step < nodes.size(); ++step) {
      const Node& node = *nodes[step];
      for (const ValueId id : {node.output, node.second_output.value_or(node.output)})
        blocks_[id] = {round_up(bytes_of(values[id]), block_alignment), step, step};
      reshaped_[node.output] = node.as<Reshaping>() != nullptr;
      for (const ValueId id : node.inputs) {
        blocks_[id].last_step = step;
        Place& place = plan_.places[id];
        if (graph.values[id].origin != Value::Origin::constant || place.region == constant_region) continue;
        place.region = constant_region;
        place.offset = plan_.constant_bytes;
        plan_.constant_bytes += round_up(bytes_of(place.view), block_alignment);
      }
    }
  }

  /// Whether a value is still to get a block of its own.
  bool is_free(ValueId id) const { return owners_[id] == id && plan_.places[id].region == arena_region; }

  /// Makes `id` a view of the memory that `host` lies in.
  void put(ValueId id, ValueId host, const Place& place) {
    Block& block = blocks_[owners_[host]];
    block.first_step = std::min(block.first_step, blocks_[id].first_step);
    block.last_step = std::max(block.last_step, blocks_[id].last_step);
    owners_[id] = owners_[host];
    plan_.places[id] = place;
  }

  /// The same for a value that has the very bytes of a dense `host`.
  void put_whole(ValueId id, ValueId host) {
    put(id, host, {plan_.places[id].view, plan_.places[host].region, plan_.places[host].offset});
  }

  /// Lets a value be written straight to its part of a concatenation or of an output. The result of a reshape stays
  /// dense, so that one side of it always is.
  void put_inputs_in_result(const Node& node) {
    const Place& y = plan_.places[node.output];
    if (node.as<Reshaping>() != nullptr && !is_free(node.output) && is_free(node.inputs[0])) {
      put_whole(node.inputs[0], node.output);
      ++saved_copies_[node.output];
    }
    const auto* const joining = node.as<ConcatenateParams>();
    if (joining == nullptr) return;
    std::int64_t begin = 0;
    for (const ValueId id : node.inputs) {
      const Operand& x = plan_.places[id].view;
      const Place part = y.part(joining->axis, begin, x.shape);
      begin += x.shape[joining->axis];
      if (!is_free(id) || !coded_alike(x, y.view) || (reshaped_[id] && !is_dense(part.view))) continue;
      put(id, node.output, part);
      ++saved_copies_[node.output];
    }
  }

  /// A view of the input; or for an operator that works in place, an input that is not needed afterwards.
  void put_result_in_input(std::size_t step) {
    const Node& node = *nodes_[step];
    if (!is_free(node.output)) return;
    const Operand y = plan_.places[node.output].view;
    if (node.is_view()) {
      const Place& x = plan_.places[node.inputs[0]];
      if (const auto* const slicing = node.as<Slicing>()) {
        put(node.output, node.inputs[0], x.part(slicing->axis, slicing->range.begin, y.shape));
      } else if (is_dense(x.view)) {
        put_whole(node.output, node.inputs[0]);
      }
      saved_copies_[node.output] = is_free(node.output) ? 0 : 1;
      return;
    }
    for (std::size_t i = 0; node.in_place >> i != 0 && i < node.inputs.size(); ++i) {
      const ValueId id = node.inputs[i];
      const Place& x = plan_.places[id];
      const Block& block = blocks_[owners_[id]];
      // In a larger block the result would keep all of that alive.
      const bool fits = x.view.shape == y.shape && x.view.order == y.order && x.view.type.bytes == y.type.bytes &&
                        is_dense(x.view) && block.bytes == blocks_[node.output].bytes;
      const bool alone = std::ranges::count(node.inputs, owners_[id], [&](ValueId k) { return owners_[k]; }) == 1;
      if ((node.in_place >> i & 1U) != 0 && fits && alone && x.region == arena_region && block.last_step == step)
        return put_whole(node.output, id);
    }
  }

  MemoryPlan finish() && {
    for (ValueId id = 0; id < blocks_.size(); ++id) {
      if (!is_free(id)) blocks_[id].bytes = 0;
    }
    plan_.arena_bytes = arrange(blocks_);
    for (ValueId id = 0; id < blocks_.size(); ++id) plan_.places[id].offset += blocks_[owners_[id]].offset;
    for (const Node* const node : nodes_) {
      if (saved_copies_[node->output] < node->inputs.size()) plan_.steps.push_back(node);
    }
    return std::move(plan_);
  }

  std::span<const Node* const> nodes_;
  MemoryPlan plan_;  // Until `finish`, an offset in the arena counts from the start of its owner's block.

  // For each value:
  std::vector<Block> blocks_;
  std::vector<ValueId> owners_;            // The value in whose block it lies.
  std::vector<std::size_t> saved_copies_;  // How many inputs of its node are in place already.
  std::vector<bool> reshaped_;
};

}  // namespace lathe::detail::graph
