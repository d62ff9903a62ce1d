// One session's provider: it tells the runtime which nodes it takes, and makes a kernel of each group.
#include <algorithm>
#include <utility>

#include "ort.hpp"
#include "partition.hpp"
#include "report.hpp"
#include "runners.hpp"

namespace lathe::provider {
namespace {

struct Kernel : OrtNodeComputeInfo {
  Runners& runners;
  std::unique_ptr<Subgraph> subgraph;

  Kernel(Runners& all, std::unique_ptr<Subgraph> own) : OrtNodeComputeInfo{}, runners(all), subgraph(std::move(own)) {
    ort_version_supported = api_version;
    CreateState = [](OrtNodeComputeInfo* /*self*/, OrtNodeComputeContext* /*context*/, void** state) -> OrtStatus* {
      *state = nullptr;
      return nullptr;
    };
    ReleaseState = [](OrtNodeComputeInfo* /*self*/, void* /*state*/) {};
    Compute = [](OrtNodeComputeInfo* self, void* /*state*/, OrtKernelContext* context) {
      Kernel& kernel = *static_cast<Kernel*>(self);
      return guarded([&] { kernel.runners.run(*kernel.subgraph, Ort::KernelContext(context)); });
    };
  }
};

bool has_fixed_shape(Ort::ConstValueInfo info) {
  const Ints dims = describe(info).dims;
  return !dims.empty() && std::ranges::min(dims) >= 0;
}

std::string option(const OrtSessionOptions* options, const std::string& name) {
  return Ort::ConstSessionOptions(options).GetConfigEntryOrDefault(("ep.latheexecutionprovider." + name).c_str(), "");
}

class Provider : public OrtEp {
 public:
  Provider(Version runtime, const OrtSessionOptions* options, const OrtLogger* logger)
      : OrtEp{},
        runtime_(runtime),
        logger_(logger),
        report_(option(options, "report")),
        everything_(option(options, "take") == "all"),
        instruction_set_(find_instruction_set(option(options, "instruction_set"))),
        runners_(instruction_set_ != nullptr ? instruction_set_->make : nullptr) {
    require(everything_ || option(options, "take").empty() || option(options, "take") == "faster",
            "Lathe: the option take must be 'faster' or 'all'");
    require(instruction_set_ != nullptr || option(options, "instruction_set").empty(),
            "Lathe: the instruction set '" + option(options, "instruction_set") +
                "' is not in this build, or not in this processor");
    ort_version_supported = api_version;
    GetName = [](const OrtEp* /*self*/) noexcept { return provider_name; };
    GetPreferredDataLayout = [](OrtEp* /*self*/, OrtEpDataLayout* layout) noexcept -> OrtStatus* {
      *layout = OrtEpDataLayout_NCHW;  // That is, as the model has it.
      return nullptr;
    };
    GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
      return guarded([&] { static_cast<Provider*>(self)->claim(Ort::ConstGraph(graph), claims); });
    };
    Compile = [](OrtEp* self, const OrtGraph** /*graphs*/, const OrtNode** nodes, std::size_t count,
                 OrtNodeComputeInfo** kernels, OrtNode** /*contexts*/) noexcept {
      return guarded([&] { static_cast<Provider*>(self)->compile({nodes, count}, kernels); });
    };
    ReleaseNodeComputeInfos = [](OrtEp* /*self*/, OrtNodeComputeInfo** kernels, std::size_t count) noexcept {
      for (OrtNodeComputeInfo* const kernel : std::span(kernels, count)) delete static_cast<Kernel*>(kernel);
    };
  }

 private:
  void log(const std::string& message) const {
    const Ort::Status ignored(Ort::GetApi().Logger_LogMessage(
        logger_, ORT_LOGGING_LEVEL_INFO, ("Lathe: " + message).c_str(), "provider.cpp", 0, provider_name));
  }

  /// Why no node of an offered graph can be taken. Empty if some can.
  std::string obstacle(bool nested) const {
    if (nested) return "it is inside a branch or a loop";
    if (instruction_set_ == nullptr) return "this build has no kernels for the processor";
    // Those versions number each offer's kernels from 0, and then refuse the second of a name.
    if (compiled_ && runtime_ < Version{1, 25, 0}) return "ONNX Runtime before 1.25 lets a plug-in claim only once";
    return "";
  }

  /// ONNX Runtime 1.23 names no parent of a branch.
  static bool reads_outer_scope(std::span<const Ort::ConstNode> nodes) {
    const auto outer = [](Ort::ConstValueInfo value) {
      return static_cast<const OrtValueInfo*>(value) != nullptr && value.IsFromOuterScope();
    };
    return std::ranges::any_of(nodes,
                               [&](Ort::ConstNode node) { return std::ranges::any_of(node.GetInputs(), outer); });
  }

  /// The runtime may offer a graph several times, as it spells out the functions that nobody took.
  void claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims) {
    const std::vector<Ort::ConstNode> nodes = graph.GetNodes();
    const bool nested = static_cast<const OrtNode*>(graph.GetParentNode()) != nullptr || reads_outer_scope(nodes);
    std::vector<std::string> reasons(nodes.size(), obstacle(nested));
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (!nodes[i].GetEpName().empty()) reasons[i] = "another provider has it";
    }
    Partition chosen{{}, reasons};
    try {
      Model model;
      if (std::ranges::count(reasons, "") > 0) import_nodes(nodes, model);
      chosen =
          partition(model, reasons, everything_, instruction_set_ != nullptr ? instruction_set_->weak : Weaknesses{});
    } catch (const std::exception& error) {
      std::ranges::fill(chosen.reasons, std::string("the graph cannot be read: ") + error.what());
    }
    if (runtime_ < Version{1, 23, 1} && !std::ranges::all_of(chosen.reasons, &std::string::empty)) {
      chosen.groups.clear();
      std::ranges::replace(chosen.reasons, "", "ONNX Runtime 1.23.0 gives a plug-in all of a model or none");
    }

    for (const Group& group : chosen.groups) {
      std::vector<const OrtNode*> members;
      members.reserve(group.origins.size());
      for (const std::size_t origin : group.origins) members.push_back(nodes[origin]);
      const OrtNodeFusionOptions options{.ort_version_supported = api_version, .drop_constant_initializers = true};
      Ort::ThrowOnError(
          Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, members.data(), members.size(), &options));
    }
    if (!nested) {
      claimed_ = std::move(chosen.groups);
      fixed_ = std::ranges::all_of(graph.GetInputs(), has_fixed_shape);
    }
    report_.offer(nodes, chosen.reasons, nested);
  }

  void compile(std::span<const OrtNode*> nodes, OrtNodeComputeInfo** kernels) {
    std::vector<std::unique_ptr<Kernel>> made;
    for (const OrtNode* const pointer : nodes) {
      const Ort::ConstNode node(pointer);
      std::vector<std::string> inputs;
      std::vector<Subgraph::Output> outputs;
      for (const Ort::ConstValueInfo& x : node.GetInputs()) inputs.push_back(x.GetName());
      for (const Ort::ConstValueInfo& y : node.GetOutputs()) outputs.push_back({y.GetName(), describe(y).type});
      const auto makes_output = [&](const Call& call) {
        return !outputs.empty() && std::ranges::count(call.outputs, outputs[0].name) > 0;
      };
      const auto group = std::ranges::find_if(
          claimed_, [&](const Group& some) { return std::ranges::any_of(some.calls, makes_output); });
      std::vector<Call> calls = group != claimed_.end() ? std::move(group->calls) : std::vector<Call>();
      const bool fixed = fixed_ && std::ranges::all_of(node.GetInputs(), has_fixed_shape);
      made.push_back(std::make_unique<Kernel>(
          runners_, std::make_unique<Subgraph>(std::move(calls), inputs, outputs, fixed,
                                               [this](const std::string& message) { log(message); })));
    }
    for (std::unique_ptr<Kernel>& kernel : made) *kernels++ = kernel.release();
    claimed_.clear();
    compiled_ = true;
    report_.confirm();
    log("the kernels are those for " + std::string(instruction_set_->name));
  }

  Version runtime_;
  const OrtLogger* logger_;
  Report report_;
  bool everything_;
  const InstructionSet* instruction_set_;
  Runners runners_;
  std::vector<Group> claimed_;
  bool compiled_ = false;
  bool fixed_ = false;  // Whether all of the model's inputs have fixed shapes.
};

}  // namespace

OrtEp* make_provider(Version runtime, const OrtSessionOptions* options, const OrtLogger* logger) {
  return new Provider(runtime, options, logger);
}
void drop_provider(OrtEp* provider) { delete static_cast<Provider*>(provider); }

}  // namespace lathe::provider
