// ONNX's operators in Lathe's terms.
#pragma once

#include <string>
#include <vector>

#include "harness/case.hpp"
#include "onnx/model.hpp"

namespace lathe::test::onnx {

/// Whether `run_node` knows the operator.
bool has_operator(const std::string& type);

struct NodeResult {
  std::vector<Value> outputs;
  int calls = 0;  ///< Of Lathe. A node that only gives a tensor another shape makes none.
};

/// Computes a node on the suite's back end, in the layout of `test`. An absent input is null. Throws `Lacks` for an
/// option or a type that Lathe does not have; an attribute that is not known here is a failure.
NodeResult run_node(Case& test, const Node& node, std::int64_t opset, const std::vector<const Value*>& inputs);

}  // namespace lathe::test::onnx
