// A group of nodes that runs as one. It is lowered, packed and planned when a run first shows its sizes.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "rules/reader.hpp"
#include "runtime/backend.hpp"

namespace lathe::provider {

/// Any number of threads may use it at once.
class Subgraph {
 public:
  struct Output {
    std::string name;
    Element type;
  };

  struct Plan {
    Ints key;
    int threads = 0;
    Steps steps;
    std::shared_ptr<const Program> program;  ///< Null if the sizes alone give all the outputs.
    std::vector<Tensor> outputs;
  };

  using Log = std::function<void(const std::string&)>;

  /// If its sizes are `fixed`, it lets go of the model's weights once they are packed.
  Subgraph(std::vector<Call> calls, std::vector<std::string> inputs, std::vector<Output> outputs, bool fixed, Log log);

  std::shared_ptr<const Plan> plan_for(std::span<const Argument> arguments, Backend& backend, int threads);

 private:
  /// The most plans and the most sets of packed weights that it keeps.
  static constexpr std::size_t most_plans = 128, most_networks = 3;

  Ints key_of(std::span<const Argument> arguments) const;
  Plan lower(std::span<const Argument> arguments) const;
  std::shared_ptr<const Program> program_for(const Steps& steps, Backend& backend);

  std::vector<Call> calls_;
  std::vector<std::string> inputs_;
  std::vector<std::size_t> read_inputs_;  // Those whose values a plan depends on.
  std::vector<Output> outputs_;
  bool fixed_;
  Log log_;

  std::mutex mutex_;
  std::deque<std::shared_ptr<const Plan>> plans_;  // The latest to be made first.
  std::deque<std::pair<Steps, std::shared_ptr<const Program>>> networks_;
};

}  // namespace lathe::provider
