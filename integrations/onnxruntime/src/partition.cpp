#include "partition.hpp"

#include <algorithm>
#include <exception>
#include <map>
#include <ranges>
#include <utility>

namespace lathe::provider {
namespace {

class Partitioner {
 public:
  Partitioner(const Model& model, std::vector<std::string> reasons) : model_(model), reasons_(std::move(reasons)) {}

  Partition run(bool everything, Weaknesses weak) && {
    for (const Node& node : model_.nodes) {
      try {
        if (is_taken(&node)) calls_[&node] = read(node);
      } catch (const std::exception& error) {
        leave(node, error.what());
      }
    }
    // Each node that is left may leave others.
    do {
      changed_ = false;
      for (const Node& node : model_.nodes) keep_together(node, everything);
      number_stages();
      if (!everything && !changed_) leave_slower_islands(weak);
    } while (changed_);

    std::map<int, Group> groups;
    for (const Node& node : model_.nodes) {
      if (!is_taken(&node)) continue;
      Group& group = groups[stages_[&node]];
      group.calls.push_back(std::move(calls_.at(&node)));
      group.origins.insert(node.origins.begin(), node.origins.end());
    }
    Partition result{{}, std::move(reasons_)};
    for (auto& [stage, group] : groups) result.groups.push_back(std::move(group));
    return result;
  }

 private:
  bool is_taken(const Node* node) const {
    return node != nullptr &&
           std::ranges::all_of(node->origins, [&](std::size_t origin) { return reasons_[origin].empty(); });
  }

  void leave(const Node& node, const std::string& reason) {
    for (const std::size_t origin : node.origins) {
      if (!reasons_[origin].empty()) continue;
      reasons_[origin] = reason;
      changed_ = true;
    }
  }

  static std::vector<const Node*> producers(const Node& node) {
    std::vector<const Node*> all;
    for (const Value* const x : node.inputs) {
      if (x != nullptr && x->producer != nullptr) all.push_back(x->producer);
    }
    return all;
  }

  /// ONNX Runtime runs a node in 8 bits only if it also has those that quantise and dequantise around it.
  void keep_together(const Node& node, bool everything) {
    if (!is_taken(&node)) {
      const auto has_reason = [&](std::size_t origin) { return !reasons_[origin].empty(); };
      leave(node, std::string(reasons_[*std::ranges::find_if(node.origins, has_reason)]));
      return;
    }
    const auto is_left = [&](const Node* other) { return !is_taken(other); };
    const bool strands = (node.op == "DequantizeLinear" && std::ranges::any_of(node.outputs[0]->consumers, is_left)) ||
                         (node.op == "QuantizeLinear" && std::ranges::any_of(producers(node), is_left));
    if (strands && !everything) leave(node, "the node that it quantises for stays");
  }

  /// A stage's nodes can run as one: no path from one to another passes a node that is left.
  void number_stages() {
    for (const Node& node : model_.nodes) {
      int& stage = stages_[&node] = 0;
      for (const Node* const before : producers(node))
        stage = std::max(stage, stages_[before] + (is_taken(before) && !is_taken(&node) ? 1 : 0));
    }
    // These cost nothing unless their results cross a border, so they wait for the stage that needs them.
    for (const Node& node : std::views::reverse(model_.nodes)) {
      if ((node.op != "DequantizeLinear" && node.op != "Transpose") || !is_taken(&node)) continue;
      const Value& y = *node.outputs[0];
      if (y.is_output || y.consumers.empty() ||
          !std::ranges::all_of(y.consumers, [&](const Node* next) { return is_taken(next); }))
        continue;
      stages_[&node] = stages_[std::ranges::min(y.consumers, {}, [&](const Node* next) { return stages_[next]; })];
    }
  }

  /// An island is the nodes of a stage that touch one another. Its products must make up for a call and for its
  /// borders.
  void leave_slower_islands(Weaknesses weak) {
    std::map<const Node*, const Node*> parents;
    const auto root = [&](const Node* node) {
      while (parents.contains(node)) node = parents[node];
      return node;
    };
    for (const Node& node : model_.nodes) {
      for (const Node* const before : producers(node)) {
        if (is_taken(&node) && is_taken(before) && stages_[before] == stages_[&node] && root(before) != root(&node))
          parents.emplace(root(&node), root(before));
      }
    }
    struct Island {
      double work = 0, signed_bytes = 0, small_groups = 0, border = 0;
    };
    std::map<const Node*, Island> islands;
    for (const auto& [node, call] : calls_) {
      if (!is_taken(node)) continue;
      Island& island = islands[root(node)];
      island.work += call.work;
      if (call.meets.signed_bytes) island.signed_bytes += call.work;
      if (call.meets.small_groups) island.small_groups += call.work;
      island.border = std::max(island.border, call.border);
    }
    for (const Node& node : model_.nodes) {
      if (!is_taken(&node)) continue;
      const Island& island = islands[root(&node)];
      if (island.work < std::max(least_work, work_per_border * island.border)) {
        leave(node, "it and its neighbours have too little work to gain");
      } else if (weak.signed_bytes && island.signed_bytes > island.work / 2) {
        leave(node, "without a dot product of bytes, exact sums would be slower than the runtime's");
      } else if (weak.small_groups && island.small_groups > island.work / 50) {
        leave(node, "with AVX-512, the runtime is faster on small groups of channels");
      }
    }
  }

  static constexpr double least_work = 1 << 20, work_per_border = 64;

  const Model& model_;
  std::vector<std::string> reasons_;
  std::map<const Node*, Call> calls_;
  std::map<const Node*, int> stages_;
  bool changed_ = false;
};

}  // namespace

Partition partition(Model& model, std::vector<std::string> reasons, bool everything, Weaknesses weak) {
  expand_qlinear(model);
  fuse_patterns(model);
  return Partitioner(model, std::move(reasons)).run(everything, weak);
}

}  // namespace lathe::provider
