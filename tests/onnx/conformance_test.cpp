// Runs each of ONNX's conformance cases that Lathe has the operators for, in both layouts, and lists the others.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <limits>
#include <map>
#include <set>

#include "onnx/node_run.hpp"

namespace lathe::test::onnx {
namespace {

namespace fs = std::filesystem;

/// Of ONNX 1.12's cases. Fewer means that one is left out which used to run.
constexpr int least_cases = 576;

/// A case whose stored output comes from ONNX's Python reference, and is not what ONNX Runtime gives.
struct KnownDifference {
  std::string reason;
  Values output;  ///< ONNX Runtime's, to which Lathe is held.
};

const std::map<std::string, KnownDifference> known_differences{
    {"test_resize_downsample_scales_linear_align_corners",
     {"the reference aligns the corners of an output of 4 x 0.6 = 2.4 cells, ONNX Runtime those of its 2", {1, 4}}},
};

/// With the tolerance of ONNX's own runner. Integers must be equal.
void expect_close(const std::string& name, const Value& actual, const Value& expected) {
  if (type_of(actual.type) != type_of(expected.type) || actual.dims != expected.dims)
    fail(name + " has the wrong type or shape");
  const bool floating = info(type_of(expected.type)).floating;
  for (std::size_t i = 0; i < expected.elements.size(); ++i) {
    const double value = actual.elements[i];
    const double wanted = expected.elements[i];
    if (value == wanted || (std::isnan(value) && std::isnan(wanted))) continue;
    if (floating && std::isfinite(wanted) && std::fabs(value - wanted) <= 1e-7 + 1e-3 * std::fabs(wanted)) continue;
    fail(text("element ", i, " of ", name, " is ", value, ", expected ", wanted));
  }
}

/// Returns the number of calls of Lathe that the case takes.
int run_case(const fs::path& folder) {
  const Model model = read_model(folder / "model.onnx");
  for (const Node& node : model.nodes) {
    if (!has_operator(node.type)) throw Lacks("the operator " + node.type);
  }
  if (!model.tensors_only) throw Lacks("sequences and optionals");

  const auto stored = [&](const char* kind, std::size_t i) {
    return read_value(folder / "test_data_set_0" / text(kind, '_', i, ".pb"));
  };
  std::map<std::string, Value> values;
  for (std::string name; const std::string& initializer : model.initializers) {
    const Value value = parse_value(initializer, &name);
    values[name] = value;
  }
  for (std::size_t i = 0; const std::string& name : model.inputs) {
    if (!values.contains(name)) values[name] = stored("input", i++);
    const auto too_large = [](double x) {
      return std::isfinite(x) && std::fabs(x) > std::numeric_limits<float>::max();
    };
    if (std::ranges::any_of(values[name].elements, too_large)) throw Lacks("the range of doubles");
  }

  int calls = 0;
  for (const Order order : {Order::nhwc, Order::nchw}) {
    Case test(1, {Type::f32, order});
    test.placement = Placement::dense;
    calls = 0;
    for (const Node& node : model.nodes) {
      std::vector<const Value*> inputs;
      inputs.reserve(node.inputs.size());
      for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? nullptr : &values.at(name));
      NodeResult result = run_node(test, node, model.opset, inputs);
      for (std::size_t i = 0; i < node.outputs.size(); ++i) values[node.outputs[i]] = std::move(result.outputs.at(i));
      calls += result.calls;
    }
    if (calls == 0) throw Lacks("the operator " + model.nodes.front().type);
    for (std::size_t i = 0; const std::string& name : model.outputs) {
      Value expected = stored("output", i++);
      if (const auto known = known_differences.find(folder.filename().string()); known != known_differences.end())
        expected.elements = known->second.output;
      expect_close(name + (order == Order::nhwc ? " in NHWC" : " in NCHW"), values.at(name), expected);
    }
  }
  return calls;
}

// Hidden, so that it runs only when its tag is named.
TEST_CASE("ONNX's conformance cases", "[.][onnx]") {
  std::set<std::string> names;
  for (const char* const group : {"node", "pytorch-converted", "pytorch-operator", "simple"}) {
    for (const fs::directory_entry& entry : fs::directory_iterator(fs::path(LATHE_ONNX_DATA) / group)) {
      if (entry.is_directory()) names.insert(text(group, '/', entry.path().filename().string()));
    }
  }

  int passed = 0;
  int in_one_call = 0;
  int failed = 0;
  std::multimap<std::string, std::string> left_out;
  for (const std::string& name : names) {
    try {
      in_one_call += run_case(fs::path(LATHE_ONNX_DATA) / name) == 1 ? 1 : 0;
      ++passed;
    } catch (const Lacks& what) {
      left_out.emplace(what.what(), name);
    } catch (const std::exception& error) {
      ++failed;
      FAIL_CHECK(name << ": " << error.what());
    }
  }

  for (const auto& [what, name] : left_out) std::cout << "left out " << name << ": Lathe lacks " << what << '\n';
  for (const auto& [name, known] : known_differences)
    std::cout << "known difference " << name << ": " << known.reason << '\n';
  std::cout << passed + failed << " of " << names.size() << " cases ran in both layouts: " << passed << " passed ("
            << in_one_call << " of them in one call of Lathe), " << failed << " failed.\n";
  CHECK(passed >= least_cases);
}

}  // namespace
}  // namespace lathe::test::onnx
