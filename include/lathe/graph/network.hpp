// A graph that is ready to run.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lathe/graph/band_runner.hpp"
#include "lathe/graph/graph.hpp"
#include "lathe/graph/schedule.hpp"

namespace lathe {

/// Immutable, and cheap to copy: copies share the packed weights. Any number of threads may run one at once, each with
/// a back end of its own, which holds the activations.
template <BackendType Backend>
class Network {
  using Workspace = detail::graph::Workspace<Backend>;
  using Node = detail::graph::Node;
  using NodeOn = detail::graph::NodeOn<Backend>;

 public:
  /// `x` or `{"name", x}`. It is a view or a tensor, on the back end or on the host; or on the host a container, an
  /// array or a span with exactly the port's elements, or its bytes as `std::byte`.
  using Input = typename Workspace::Input;
  using Output = typename Workspace::Output;

  /// One call of an operator, with all that is fused into it. It is valid while `trace` shows it.
  class Step {
   public:
    /// Such as "pad+Conv2d+add", for people to read. Names may change between releases.
    std::string_view operation() const { return node_->operation; }

    /// The first, if it has two.
    Port result() const { return network_->schedule_->port(node_->output); }

    void run() const { network_->run_step(*backend_, *memory_, *node_); }

    /// Copies the result out, once the step has run.
    void read(const Output& to) const { memory_->read(*backend_, node_->output, to, checked(to)); }

    /// Replaces the result, for the later steps.
    void write(const Input& from) const { memory_->write(*backend_, from, checked(from), node_->output); }

   private:
    friend Network;
    Step(const Network& network, Backend& backend, const Workspace& memory, const Node& node)
        : network_(&network), backend_(&backend), memory_(&memory), node_(&node) {}

    detail::Operand checked(const auto& argument) const {
      detail::Check check("Network");
      const detail::Operand& placed = network_->schedule_->memory.places[node_->output].view;
      const detail::Operand view = argument.view_as(check, "the result", detail::graph::densely(placed, placed.shape));
      check.enforce();
      return view;
    }

    const Network* network_;
    Backend* backend_;
    const Workspace* memory_;
    const Node* node_;
  };

  /// Fuses, plans the memory, packs the weights, and prepares `backend`.
  Network(Backend& backend, Graph<Backend>&& graph, const NetworkOptions& options = {}) {
    const auto program = std::make_shared<Program>();
    program->graph = [](Graph<Backend> own) { return std::move(detail::Access::impl(own)).take(); }(std::move(graph));
    program->options = options;
    if (options.fuse) detail::graph::fuse(program->graph);
    // Sizes are refused before anything is packed, and bands depend on what the packing chose.
    schedule_ = plan(*program, {}, 0);
    detail::in_huge_pages(detail::Lifetime::lasting, [&] {
      for (const std::unique_ptr<Node>& node : program->graph.nodes) {
        if (!node->is_view())
          detail::graph::blaming(program->graph, *node,
                                 [&] { static_cast<NodeOn&>(*node).pack(backend, options.precision); });
      }
      upload_constants(backend, *program);
    });
    program_ = program;
    if constexpr (detail::has_threads<Backend>) schedule_ = plan(*program, {}, threads_of(backend));
    prepare(backend);
  }

  // A move copies, so that no network is ever empty.
  Network(const Network&) = default;
  Network& operator=(const Network&) = default;
  ~Network() = default;

  std::span<const Port> inputs() const { return std::span(schedule_->ports).first(program_->graph.inputs.size()); }
  std::span<const Port> outputs() const { return std::span(schedule_->ports).subspan(inputs().size()); }
  const Port& input(std::string_view name) const { return inputs()[detail::graph::find_port(inputs(), "input", name)]; }
  const Port& output(std::string_view name) const {
    return outputs()[detail::graph::find_port(outputs(), "output", name)];
  }

  /// The memory for the values between the inputs and the outputs.
  std::size_t activation_bytes() const { return static_cast<std::size_t>(schedule_->memory.arena_bytes); }

  /// Each step's, as `trace` would show them.
  std::vector<std::string_view> operations() const {
    std::vector<std::string_view> all;
    for (const Node* node : schedule_->memory.steps) all.emplace_back(node->operation);
    return all;
  }

  /// The operations that leave the back end's device, and so make a run wait for it.
  std::vector<std::string_view> host_steps() const {
    std::vector<std::string_view> operations;
    for (const Node* node : schedule_->memory.steps) {
      if (node->on_host) operations.emplace_back(node->operation);
    }
    return operations;
  }

  /// The same weights, planned for inputs of other sizes: one shape for each input, which names the size of each axis
  /// whatever the layout.
  [[nodiscard]] Network resized(Backend& backend, const std::vector<Shape<NHWC>>& shapes) const {
    detail::Check check("Network");
    check.that(shapes.size() == inputs().size(), "resized needs ", inputs().size(), " shapes, got ", shapes.size());
    check.enforce();
    Network other = *this;
    other.schedule_ = plan(*program_, shapes, threads_of(backend));
    other.prepare(backend);
    return other;
  }

  /// Gives a back end the memory that a run needs, so that not even its first allocates any.
  void prepare(Backend& backend) const {
    const typename Workspace::Lease memory(backend, schedule_->ports.size());
    memory->rehearse(backend, schedule_->memory, schedule_->views, constants(), [&] {
      for (const Node* node : schedule_->memory.steps) {
        if (!node->is_view())
          detail::graph::blaming(program_->graph, *node, [&] { run_step(backend, *memory, *node); });
      }
    });
  }

  /// Each argument goes by its name, or else by its position. Every input is needed; an output may be left out. If any
  /// argument is wrong it throws `Error` and writes nothing.
  void run(Backend& backend, std::initializer_list<Input> inputs, std::initializer_list<Output> outputs) const {
    run(backend, std::span(inputs), std::span(outputs));
  }

  void run(Backend& backend, std::span<const Input> inputs, std::span<const Output> outputs) const {
    trace(backend, inputs, outputs, [](const Step& step) { step.run(); });
  }

  /// A run in which `visit(step)` calls each `step.run()`, and so can time it or look at its result.
  void trace(Backend& backend, std::initializer_list<Input> inputs, std::initializer_list<Output> outputs,
             const std::invocable<const Step&> auto& visit) const {
    trace(backend, std::span(inputs), std::span(outputs), visit);
  }

  void trace(Backend& backend, std::span<const Input> inputs, std::span<const Output> outputs,
             const std::invocable<const Step&> auto& visit) const {
    const typename Workspace::Lease memory(backend, schedule_->ports.size());
    begin_run(backend, *memory, inputs, outputs);
    for (const Node* node : schedule_->memory.steps) {
      const Step step(*this, backend, *memory, *node);
      visit(step);
    }
    for (std::size_t i = 0; i < program_->graph.outputs.size(); ++i) {
      const auto& port = memory->bindings[program_->graph.inputs.size() + i];
      if (port.staged && port.output) memory->read(backend, program_->graph.outputs[i], *port.output, port.view);
    }
  }

 private:
  struct Program {
    detail::graph::Topology graph;
    NetworkOptions options;
    typename Backend::Memory::Buffer constants;
  };

  static auto plan(const Program& program, std::span<const Shape<NHWC>> shapes, int threads) {
    return std::make_shared<const detail::graph::Schedule>(program.graph, program.options, shapes, threads);
  }

  static int threads_of([[maybe_unused]] const Backend& backend) {
    if constexpr (detail::has_threads<Backend>) return backend.threads();
    return 0;
  }

  auto constants() const { return program_->constants.template data<std::uint8_t>(); }

  /// Their places are the same at any size.
  void upload_constants(Backend& backend, Program& program) const {
    const detail::graph::MemoryPlan& plan = schedule_->memory;
    if (plan.constant_bytes > 0) program.constants = Backend::Memory::allocate(backend, plan.constant_bytes);
    for (std::size_t id = 0; id < plan.places.size(); ++id) {
      const std::vector<std::byte> bytes = std::move(program.graph.values[id].bytes);
      const detail::graph::Place& place = plan.places[id];
      if (place.region != detail::graph::constant_region || bytes.empty()) continue;
      upload(backend,
             detail::graph::byte_view<const U8, Host>(Host::cast<const std::uint8_t>(bytes.data()), place.view),
             detail::graph::byte_view<U8, typename Backend::Memory>(
                 program.constants.template data<std::uint8_t>() + place.offset, place.view));
    }
  }

  void begin_run(Backend& backend, Workspace& memory, std::span<const Input> inputs,
                 std::span<const Output> outputs) const {
    detail::Check check("Network");
    auto& bindings = memory.bindings;
    const auto bind = [&](const auto& arguments, std::size_t first, std::size_t count, const char* kind, auto member) {
      check.that(arguments.size() <= count, "it has ", count, " ", kind, count == 1 ? "" : "s", ", got ",
                 arguments.size());
      for (std::size_t i = 0; i < arguments.size() && check.ok(); ++i) {
        const std::string_view name = arguments[i].name();
        const std::size_t port =
            first + (name.empty()
                         ? i
                         : detail::graph::find_port(std::span(schedule_->ports).subspan(first, count), kind, name));
        const char* const label = schedule_->labels[port].c_str();
        check.that(bindings[port].*member == nullptr, label, " is given twice");
        bindings[port].*member = &arguments[i];
        bindings[port].view = arguments[i].view_as(check, label, schedule_->views[port]);
      }
    };
    const std::size_t input_count = program_->graph.inputs.size();
    bind(inputs, 0, input_count, "input", &Workspace::Binding::input);
    bind(outputs, input_count, bindings.size() - input_count, "output", &Workspace::Binding::output);
    for (std::size_t i = 0; i < bindings.size(); ++i) {
      const char* const label = schedule_->labels[i].c_str();
      check.that(i >= input_count || bindings[i].input != nullptr, label, " is missing");
      for (std::size_t k = 0; bindings[i].output != nullptr && k < i; ++k)
        check.disjoint(label, bindings[i].view, schedule_->labels[k].c_str(), bindings[k].view);
    }
    check.enforce();

    memory.lay_out(backend, schedule_->memory, schedule_->views, constants());
    for (std::size_t i = 0; i < input_count; ++i) {
      if (bindings[i].staged) memory.write(backend, *bindings[i].input, bindings[i].view, program_->graph.inputs[i]);
    }
  }

  void run_step(Backend& backend, const Workspace& memory, const Node& node) const {
    if constexpr (detail::has_threads<Backend>) {
      if (node.as<detail::graph::Chaining>() != nullptr) {
        auto& runner = memory.band_runner.template get<detail::graph::BandRunner<Backend>>();
        return runner.run(backend, memory, static_cast<const detail::graph::Chain&>(node));
      }
    }
    node.is_view() ? memory.copy_view(backend, node) : static_cast<const NodeOn&>(node).run(backend, memory);
  }

  std::shared_ptr<const Program> program_;
  std::shared_ptr<const detail::graph::Schedule> schedule_;
};

}  // namespace lathe
