#pragma once

#include <memory>
#include <string>

#include "net/host.hpp"
#include "net/report.hpp"

namespace lathe::programs::net {

const NetworkFile& file_of(const Model& model);

/// The inputs that the file's results are for; seeded noise for any that it leaves out.
Tensors stored_inputs(const NetworkFile& file);

/// A model on a device, fused. The host must outlive it.
class Runner {
 public:
  /// Opens the file, loads it and runs it once, against the clock.
  Runner(const std::string& path, const ModelHost& host, const ModelOptions& options);

  const Model& model() const { return model_; }
  const AnyNetwork& network() const { return *fused_; }

  /// Runs the stored inputs unfused and checks each layer, holds the fused network against that, and times the layers,
  /// the fused steps and the whole network for at least `min_seconds` in all. The first mismatch goes to the standard
  /// error.
  Report check_and_time(double min_seconds);

 private:
  void check_layers(const AnyNetwork& unfused);
  void check_outputs(const Tensors& unfused);
  void record(std::size_t layer, const Verdict& verdict);
  std::vector<StepResult> time_steps(const AnyNetwork& network, double min_seconds) const;

  Stopwatch since_opening_;
  Model model_;
  const ModelHost* host_;
  ModelOptions options_;
  Report report_;
  std::unique_ptr<AnyNetwork> fused_;
  Tensors inputs_, outputs_;
};

}  // namespace lathe::programs::net
