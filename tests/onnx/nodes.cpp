#include "onnx/nodes.hpp"

#include "onnx/node_run.hpp"

namespace lathe::test::onnx {
namespace {

const Rules& rules() {
  static const Rules all = [] {
    Rules merged;
    for (const auto family :
         {copying_rules, elementwise_rules, indexing_rules, matrix_rules, reduction_rules, window_rules})
      merged.merge(family());
    return merged;
  }();
  return all;
}

}  // namespace

bool has_operator(const std::string& type) { return rules().contains(type); }

NodeResult run_node(Case& test, const Node& node, std::int64_t opset, const std::vector<const Value*>& inputs) {
  return NodeRun(test, node, opset, inputs).run(rules().at(node.type));
}

}  // namespace lathe::test::onnx
