#pragma once

#include <optional>
#include <vector>

#include "net/report.hpp"
#include "net/workspace.hpp"

namespace lathe::programs::net {

/// A network that is ready to run on a device. The network and the engine must outlive it.
class Runner {
 public:
  Runner(const Network& network, Engine& engine, Order order);

  /// Runs the stored input a layer at a time and checks each output, then times the layers and the whole network for
  /// at least `min_seconds` in all. The first mismatch goes to the standard error.
  Report check_and_time(double min_seconds);

  /// The network's output for any input. Both are in NHWC.
  HostTensor infer(const HostTensor& input);

 private:
  void run_all() const;
  void check_layers();
  void time_layers(double min_seconds);
  void time_network(double min_seconds);
  void check_again(const HostTensor& first_output);
  void record(std::size_t index, const Verdict& verdict);
  HostTensor read(TensorId id) { return workspace_->read(workspace_->operand(id)); }
  void write(TensorId id, const HostTensor& values) { workspace_->write(values, workspace_->operand(id)); }

  const Network* network_;
  Device* device_;
  std::optional<Workspace> workspace_;
  std::vector<Call> calls_;
  Report report_;
};

}  // namespace lathe::programs::net
