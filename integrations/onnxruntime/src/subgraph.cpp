#include "subgraph.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace lathe::provider {
namespace {

/// A network that has been built needs none of these.
void drop_weights(Steps& steps) {
  for (Step& step : steps) {
    const auto has_weights = []<class Op>(const Op& /*operation*/) {
      return detail::OneOf<Op, steps::Stored, std::shared_ptr<const Layer>, std::shared_ptr<const NarrowLayer>>;
    };
    if (std::visit(has_weights, step.operation)) step.operation = steps::Stored{};
  }
}

}  // namespace

Subgraph::Subgraph(std::vector<Call> calls, std::vector<std::string> inputs, std::vector<Output> outputs, bool fixed,
                   Log log)
    : calls_(std::move(calls)), inputs_(std::move(inputs)), outputs_(std::move(outputs)), log_(std::move(log)) {
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (std::ranges::any_of(calls_, [&](const Call& call) { return call.sizes.contains(inputs_[i]); }))
      read_inputs_.push_back(i);
  }
  fixed_ = fixed && read_inputs_.empty();
}

Ints Subgraph::key_of(std::span<const Argument> arguments) const {
  Ints key;
  for (const Argument& x : arguments) {
    key.push_back(std::ssize(x.dims));
    key.insert(key.end(), x.dims.begin(), x.dims.end());
  }
  for (const std::size_t index : read_inputs_) {
    const auto& [type, dims, data] = arguments[index];
    for (const double number : Constant::copy_of(type, dims, data)->numbers())
      key.push_back(std::bit_cast<std::int64_t>(number));
  }
  return key;
}

Subgraph::Plan Subgraph::lower(std::span<const Argument> arguments) const {
  require(!calls_.empty(), "a tensor does not have the fixed shape that the model declares");
  Lowering lowering(inputs_, arguments);
  for (const Call& call : calls_) {
    try {
      const std::vector<Tensor> results = call.lower(lowering).all;
      for (std::size_t i = 0; i < results.size(); ++i) lowering.set(call.outputs.at(i), results[i]);
    } catch (const std::exception& error) {
      throw std::runtime_error("the node that makes '" + call.outputs[0] + "': " + error.what());
    }
  }
  Plan plan;
  for (const auto& [name, type] : outputs_) {
    Tensor y = lowering.get({name});
    if (!y.constant || !y.varies || y.order != in_turn(y.rank())) {
      lowering.output(y, type, plan.outputs.size());
      y.constant = nullptr;
    }
    plan.outputs.push_back(std::move(y));
  }
  if (std::ranges::count(plan.outputs, nullptr, &Tensor::constant) > 0) plan.steps = std::move(lowering.steps);
  return plan;
}

std::shared_ptr<const Program> Subgraph::program_for(const Steps& steps, Backend& backend) {
  for (const auto& [built_for, program] : networks_) {
    try {
      if (share_a_network(built_for, steps)) return backend.resized(*program, steps);
    } catch (const std::runtime_error& error) {
      log_(error.what());  // At these sizes a residual that was fused may broadcast.
    }
  }
  networks_.emplace_front(steps, backend.build(steps));
  networks_.resize(std::min(networks_.size(), most_networks));
  std::string list;
  for (const std::string_view operation : networks_.front().second->operations())
    list.append(list.empty() ? "" : ", ").append(operation);
  log_("the steps are " + list);
  return networks_.front().second;
}

std::shared_ptr<const Subgraph::Plan> Subgraph::plan_for(std::span<const Argument> arguments, Backend& backend,
                                                         int threads) {
  Ints key = key_of(arguments);
  const std::scoped_lock lock(mutex_);
  const auto known = std::ranges::find(plans_, key, &Plan::key);
  if (known != plans_.end() && (*known)->threads >= threads) return *known;

  log_("planning for " + std::to_string(threads) + (threads == 1 ? " thread" : " threads"));
  Plan plan = known != plans_.end() ? **known : lower(arguments);
  if (!plan.steps.empty())
    plan.program = plan.program ? backend.resized(*plan.program, plan.steps) : program_for(plan.steps, backend);
  plan.key = std::move(key);
  plan.threads = threads;
  if (fixed_) {
    drop_weights(plan.steps);
    calls_.clear();
    networks_.clear();
  }
  plans_.push_front(std::make_shared<const Plan>(std::move(plan)));
  plans_.resize(std::min(plans_.size(), most_plans));
  return plans_.front();
}

}  // namespace lathe::provider
