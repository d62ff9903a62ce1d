// What a run needs for itself. A session has as many runners as it has had runs at once.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <mutex>
#include <vector>

#include "ort.hpp"
#include "subgraph.hpp"

namespace lathe::provider {

class Runners {
 public:
  explicit Runners(MakeBackend* make) : make_(make) {}

  void run(Subgraph& subgraph, Ort::KernelContext context) {
    std::unique_ptr<Runner> runner = take();
    struct Gathering {
      Crew& crew;
      std::function<void()> lead;
    } gathering{runner->crew, [&] { lead(*runner, subgraph, context); }};
    const auto join = [](void* data, std::size_t /*seat*/) {
      const auto& [crew, lead] = *static_cast<Gathering*>(data);
      crew.join(lead);
    };
    runner->crew.begin();
    context.ParallelFor(join, runner->crew.seats(), 0, &gathering);
    runner->crew.end();
    count(runner->crew);
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(runner));
  }

 private:
  struct Runner {
    Crew crew;
    std::unique_ptr<Backend> backend;
    int threads = 0;
  };

  std::unique_ptr<Runner> take() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return std::make_unique<Runner>();
    std::unique_ptr<Runner> runner = std::move(idle_.back());
    idle_.pop_back();
    return runner;
  }

  /// The runtime does not say how many threads it has, so this is the most that have ever come.
  int count(const Crew& crew) {
    int most = threads_;
    while (most < crew.present() && !threads_.compare_exchange_weak(most, crew.present())) {
    }
    return threads_;
  }

  void lead(Runner& runner, Subgraph& subgraph, Ort::KernelContext context) {
    std::vector<Argument> arguments;
    std::vector<const void*> inputs;
    for (std::size_t i = 0; i < context.GetInputCount(); ++i) {
      const Ort::ConstValue x = context.GetInput(i);
      const auto info = x.GetTensorTypeAndShapeInfo();
      arguments.push_back(
          {element_of(info.GetElementType()), info.GetShape(), inputs.emplace_back(x.GetTensorRawData())});
    }
    // More threads may come while the weights are packed.
    std::shared_ptr<const Subgraph::Plan> plan;
    while (!plan || runner.threads < std::max(plan->threads, count(runner.crew))) {
      if (const int threads = count(runner.crew); runner.threads < threads) {
        runner.backend.reset(make_(runner.crew, threads));
        runner.threads = threads;
      }
      plan = subgraph.plan_for(arguments, *runner.backend, runner.threads);
    }
    std::vector<void*> outputs;
    for (const Tensor& y : plan->outputs) {
      void* const data = outputs.emplace_back(context.GetOutput(outputs.size(), y.dims).GetTensorMutableRawData());
      if (y.constant) std::ranges::copy(y.constant->bytes, static_cast<std::byte*>(data));
    }
    if (plan->program) runner.backend->run(*plan->program, plan->steps, inputs, outputs);
  }

  MakeBackend* make_;
  std::atomic<int> threads_ = 1;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Runner>> idle_;
};

}  // namespace lathe::provider
