#include "net/runner.hpp"

#include <algorithm>
#include <cstdio>

#include "common/input.hpp"
#include "net/builtins.hpp"

namespace lathe::programs::net {

Runner::Runner(const Network& network, Engine& engine, Order order) : network_(&network), device_(&engine.device()) {
  const MemoryPlan plan(network);
  report_.device = device_->description();
  report_.type = network.tensors[network.input].type;
  report_.order = order;
  report_.activation_bytes = plan.bytes();
  report_.prepare_seconds = device_->wall_time([&] {
    workspace_.emplace(engine, network, plan, order);
    for (const Layer& layer : network.layers) {
      calls_.push_back(within(layer.label, [&] { return prepare_layer(*workspace_, layer); }));
    }
  });
  for (const Layer& layer : network.layers) {
    report_.layers.push_back({layer.type, network.tensors[layer.output].host.shape, {}, {}});
  }
}

Report Runner::check_and_time(double min_seconds) {
  const HostTensor& input = network_->tensors[network_->input].host;
  const Stopwatch watch;
  const HostTensor output = infer(input);
  report_.first_result_seconds = report_.prepare_seconds + watch.seconds();
  write(network_->input, input);
  check_layers();
  time_layers(min_seconds / 3);
  check_again(output);
  time_network(min_seconds * 2 / 3);
  check_again(output);
  const HostTensor& expected = network_->tensors[network_->output].host;
  if (expected.type == Type::f32 && !expected.bytes.empty()) report_.accuracy = accuracy_of(output, expected);
  report_.overheads = device_->take_overheads();
  report_.programs = device_->programs();
  return report_;
}

HostTensor Runner::infer(const HostTensor& input) {
  write(network_->input, input);
  for (std::size_t i = 0; i < calls_.size(); ++i) within(network_->layers[i].label, calls_[i]);
  return read(network_->output);
}

void Runner::run_all() const {
  for (const Call& call : calls_) call();
}

void Runner::check_layers() {
  for (std::size_t i = 0; i < calls_.size(); ++i) {
    report_.layers[i].seconds = within(network_->layers[i].label, [&] { return device_->time_once(calls_[i]); });
    report_.layers[i].kernel = device_->last_kernel();
    const Layer& layer = network_->layers[i];
    record(i, verify(*network_, layer, read(layer.output)));
    // So that this layer's rounding is not charged to the later ones.
    const HostTensor& stored = network_->tensors[layer.output].host;
    if (!stored.bytes.empty()) write(layer.output, stored);
  }
}

// With or without a wait between the layers, and on memory that earlier runs have used, the result must be the same.
void Runner::check_again(const HostTensor& first_output) {
  if (read(network_->output).bytes == first_output.bytes) return;
  const auto last = std::ranges::find(network_->layers, network_->output, &Layer::output);
  record(static_cast<std::size_t>(last - network_->layers.begin()), {"it differs from run to run", {}});
}

void Runner::record(std::size_t index, const Verdict& verdict) {
  // Later layers may read the wrong values, so the first mismatch tells the most.
  if (!verdict.fault.empty() && report_.matches() == std::ssize(calls_)) {
    fmt::print(stderr, "{} does not match: {}\n", network_->layers[index].label, verdict.fault);
  }
  report_.layers[index].verdict = verdict;
}

// In the network's order, so that each layer finds the caches as the one before left them.
void Runner::time_layers(double min_seconds) {
  const Stopwatch watch;
  do {
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      report_.layers[i].seconds = std::min(report_.layers[i].seconds, device_->time_once(calls_[i]));
    }
  } while (watch.seconds() < min_seconds);
}

void Runner::time_network(double min_seconds) {
  std::vector<double> times;
  const Stopwatch watch;
  do times.push_back(device_->wall_time([&] { run_all(); }));
  while (watch.seconds() < min_seconds);
  std::ranges::sort(times);
  report_.runs = times.size();
  report_.fastest_seconds = times.front();
  report_.median_seconds = times[times.size() / 2];
}

}  // namespace lathe::programs::net
