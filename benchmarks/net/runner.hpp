#pragma once

#include <vector>

#include "net/report.hpp"
#include "net/target.hpp"

namespace lathe::programs::net {

/// A network that is ready to run on a device. The network and the target must outlive it.
class Runner {
 public:
  Runner(const Network& network, Target& target, Order order);

  /// Runs the stored input a layer at a time and checks each output, then times the layers and the whole network for
  /// at least `min_seconds` in all. The first mismatch goes to the standard error.
  Report check_and_time(double min_seconds);

  /// The network's output for another input. Both are in NHWC.
  HostTensor infer(const HostTensor& input);

  /// Of the last run.
  HostTensor output() const { return runtime_.read(network_->output); }

 private:
  void run_all() const;
  void check_layers();
  void time_layers(double min_seconds);
  void time_network(double min_seconds);
  void check(std::size_t index);

  const Network* network_;
  Device* device_;
  Runtime runtime_;
  std::vector<Call> calls_;
  Report report_;
};

}  // namespace lathe::programs::net
