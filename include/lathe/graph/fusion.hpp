// The passes that leave a graph with fewer nodes and the same results: the same bytes in 8 bits, and in floats the
// same but for rounding. graph/absorb.hpp has what a layer with weights can take in.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "lathe/graph/topology.hpp"

namespace lathe::detail::graph {

/// Who makes each value, and how often it is read.
class Links {
 public:
  explicit Links(Topology& graph) : makers_(graph.values.size()), readings_(graph.values.size()) {
    for (std::unique_ptr<Node>& node : graph.nodes) {
      makers_[node->output] = &node;
      for (const ValueId id : node->inputs) ++readings_[id];
    }
  }

  /// Null for an input, a constant or a second output.
  Node* maker(ValueId id) const { return makers_[id] != nullptr ? makers_[id]->get() : nullptr; }
  bool read_once(ValueId id) const { return readings_[id] == 1; }
  std::unique_ptr<Node> take_maker(ValueId id) { return std::move(*makers_[id]); }

 private:
  std::vector<std::unique_ptr<Node>*> makers_;
  std::vector<std::size_t> readings_;
};

inline void drop_unused(Topology& graph) {
  std::vector<bool> used(graph.values.size());
  for (const ValueId id : graph.outputs) used[id] = true;
  for (std::size_t i = graph.nodes.size(); i-- > 0;) {
    std::unique_ptr<Node>& node = graph.nodes[i];
    if (node && !used[node->output] && !used[node->second_output.value_or(node->output)]) node.reset();
    if (!node) continue;
    for (const ValueId id : node->inputs) used[id] = true;
  }
  std::erase(graph.nodes, nullptr);
}

/// A conversion that changes nothing, or that undoes one which lost nothing, becomes a view.
inline void cancel_conversions(Topology& graph) {
  const Links links(graph);
  const auto of = [&](ValueId id) -> const Operand& { return graph.values[id].description; };
  for (std::unique_ptr<Node>& node : graph.nodes) {
    if (node->as<Converting>() == nullptr) continue;
    const ValueId y = node->output;
    const auto restores = [&](ValueId id) { return coded_alike(of(id), of(y)) && of(id).order == of(y).order; };
    ValueId x = node->inputs[0];
    const Node* const before = links.maker(x);
    if (!restores(x) && before != nullptr && before->as<Converting>() != nullptr) {
      const Operand& first = of(before->inputs[0]);
      if (coded_alike(first, of(x)) || (first.type.floating && of(x).type.name == F32::name)) x = before->inputs[0];
    }
    if (!restores(x)) continue;
    node = std::make_unique<ViewNode>("convert", Reshaping{});
    node->inputs = {x};
    node->output = y;
  }
}

/// More than real networks have. Each may cost a pass over the weights.
inline constexpr int most_followers = 8;

/// Each layer with weights takes in the nodes after it for as long as it can, and moves to the place of the last.
inline void fuse_followers(Topology& graph) {
  Links links(graph);
  for (std::unique_ptr<Node>& node : graph.nodes) {
    const std::vector<ValueId> operands = node->inputs;
    // Of two layers the second is tried first: the shortcut of a residual block is usually the first.
    for (std::size_t i = operands.size() <= 2 ? operands.size() : 0; i-- > 0;) {
      Node* const layer = links.maker(operands[i]);
      if (layer == nullptr || !links.read_once(operands[i])) continue;
      const Value* const other = operands.size() == 2 ? &graph.values[operands[1 - i]] : nullptr;
      const Follower follower{*node, graph.values[operands[i]].description, graph.values[node->output].description,
                              other, i == 0};
      if (follower.x.shape != follower.y.shape || layer->followers == most_followers ||
          !layer->absorb_follower(follower))
        continue;
      ++layer->followers;
      if (other != nullptr && other->origin != Value::Origin::constant) layer->inputs.push_back(operands[1 - i]);
      layer->output = node->output;
      layer->operation += "+" + node->operation;
      node = links.take_maker(operands[i]);
      break;
    }
  }
}

/// What a pad puts around `x`, if a window's own padding might stand for it.
inline std::optional<Frame> frame_of(const PadParams& pad, const Operand& x, const Operand& y, bool rectified) {
  const auto& [mode, before, after, value] = pad;
  const bool around_images = before.n == 0 && before.c == 0 && after.n == 0 && after.c == 0;
  if (mode != Border::constant || !around_images || std::min({before.h, before.w, after.h, after.w}) < 0 || x.empty() ||
      !coded_alike(x, y)) {
    return std::nullopt;
  }
  const auto* const real = std::get_if<RealValue>(&value);
  const bool zero =
      real != nullptr ? real->value == 0 : std::get<StoredValue>(value).value == x.quantization.zero_point;
  const bool is_least = x.type.quantized && x.quantization.zero_point == x.type.range.lower;
  const bool infinite = real != nullptr && !is_finite(real->value) && real->value < 0;
  return Frame{{.top = before.h, .bottom = after.h, .left = before.w, .right = after.w},
               zero,
               infinite || (zero && (rectified || is_least))};
}

/// A window reads through the pad before it. That pad stays if anything else needs it.
inline void fuse_pads(Topology& graph) {
  const Links links(graph);
  for (const std::unique_ptr<Node>& node : graph.nodes) {
    const Node* const pad = links.maker(node->inputs[0]);
    if (pad == nullptr || pad->as<PadParams>() == nullptr) continue;
    const ValueId x = pad->inputs[0];
    const std::optional<Frame> frame =
        frame_of(*pad->as<PadParams>(), graph.values[x].description, graph.values[pad->output].description,
                 links.maker(x) != nullptr && links.maker(x)->rectifies());
    if (!frame || !node->absorb_frame(*frame)) continue;
    node->inputs[0] = x;
    node->operation.insert(0, "pad+");
  }
}

inline void fuse(Topology& graph) {
  const FloatScope scope;
  for (const auto pass : {cancel_conversions, fuse_followers, fuse_pads}) {
    drop_unused(graph);
    pass(graph);
  }
  drop_unused(graph);
}

}  // namespace lathe::detail::graph
