#include "net/runner.hpp"

#include <algorithm>
#include <cstdio>

#include "common/input.hpp"
#include "net/verify.hpp"

namespace lathe::programs::net {

Runner::Runner(const Network& network, Target& target, Order order) : network_(&network), device_(target.device.get()) {
  const MemoryPlan plan(network);
  report_.device = device_->description();
  report_.order = order;
  report_.activation_bytes = plan.bytes();
  report_.prepare_seconds = device_->wall_time([&] {
    runtime_ = target.load(network, plan, order);
    for (const Layer& layer : network.layers) {
      calls_.push_back(within(layer.label, [&] { return runtime_.prepare(layer); }));
    }
  });
  for (const Layer& layer : network.layers) {
    report_.layers.push_back({layer.type, network.tensors[layer.output].host.shape, {}, {}});
  }
}

Report Runner::check_and_time(double min_seconds) {
  const HostTensor& input = network_->tensors[network_->input].host;
  const Stopwatch watch;
  infer(input);
  report_.first_result_seconds = report_.prepare_seconds + watch.seconds();
  runtime_.write(network_->input, input);
  check_layers();
  time_layers(min_seconds / 3);
  time_network(min_seconds * 2 / 3);
  // Without a wait between the layers, and on memory that earlier runs have used, the result must be the same.
  const auto last = std::ranges::find(network_->layers, network_->output, &Layer::output);
  check(static_cast<std::size_t>(last - network_->layers.begin()));
  report_.overheads = device_->take_overheads();
  report_.programs = device_->programs();
  return report_;
}

HostTensor Runner::infer(const HostTensor& input) {
  runtime_.write(network_->input, input);
  for (std::size_t i = 0; i < calls_.size(); ++i) within(network_->layers[i].label, calls_[i]);
  return output();
}

void Runner::run_all() const {
  for (const Call& call : calls_) call();
}

void Runner::check_layers() {
  for (std::size_t i = 0; i < calls_.size(); ++i) {
    report_.layers[i].seconds = within(network_->layers[i].label, [&] { return device_->time_once(calls_[i]); });
    report_.layers[i].kernel = device_->last_kernel();
    check(i);
  }
}

void Runner::check(std::size_t index) {
  const Layer& layer = network_->layers[index];
  const std::string fault = verify(*network_, layer, runtime_.read(layer.output));
  if (fault.empty()) return;
  // Later layers read the wrong values, so only the first mismatch tells anything.
  if (report_.matches() == std::ssize(calls_)) fmt::print(stderr, "{} does not match: {}\n", layer.label, fault);
  report_.layers[index].fault = fault;
}

// In the network's order, so that each layer finds the caches as the one before left them.
void Runner::time_layers(double min_seconds) {
  for (const Stopwatch watch; watch.seconds() < min_seconds;) {
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      report_.layers[i].seconds = std::min(report_.layers[i].seconds, device_->time_once(calls_[i]));
    }
  }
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
