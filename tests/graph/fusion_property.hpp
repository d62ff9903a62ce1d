// The property that fusion changes no 8-bit byte, and floats by rounding alone. Include the back end's operators first.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>
#include <string>
#include <vector>

#include "graph/random_graph.hpp"
#include "harness/catch.hpp"
#include "harness/memory.hpp"

namespace lathe::test {

template <class T, class Backend>
struct GraphRun {
  using Values = std::vector<std::vector<typename T::storage>>;

  explicit GraphRun(const Network<Backend>& network) {
    Random random(7);
    for (const Port& port : network.inputs()) {
      for (auto& value : inputs.emplace_back(port.elements))
        value = FloatType<T> ? typename T::storage(static_cast<float>(random.real(-2, 2)))
                             : static_cast<typename T::storage>(static_cast<std::uint8_t>(random.bits()));
    }
    for (const Port& port : network.outputs()) outputs.emplace_back(port.elements);
    x.assign(inputs.begin(), inputs.end());
    y.assign(outputs.begin(), outputs.end());
  }

  Values inputs, outputs;
  std::vector<typename Network<Backend>::Input> x;
  std::vector<typename Network<Backend>::Output> y;
};

template <class T, class Values>
void expect_same_results(const Values& actual, const Values& wanted) {
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    float peak = 1;
    float worst = 0;
    for (std::size_t k = 0; k < wanted[i].size(); ++k) {
      const auto value = static_cast<float>(wanted[i][k]);
      const float error = std::fabs(static_cast<float>(actual[i].at(k)) - value);
      peak = std::max(peak, std::fabs(value));
      worst = error <= worst ? worst : error;
      if (std::isnan(error)) break;
    }
    CAPTURE(i);
    CHECK(worst <= (QuantizedType<T> ? 0 : peak * (std::same_as<T, F16> ? 1e-2F : 2e-5F)));
  }
}

/// Returns the operations that were fused into others.
template <class T, class Layout, class Backend>
std::set<std::string> check_random_graphs(Backend& backend, int count) {
  const char* const scale = std::getenv("LATHE_TEST_SCALE");
  std::set<std::string> fused_operations;
  for (std::uint64_t seed = 0; static_cast<double>(seed) < count * (scale != nullptr ? std::strtod(scale, nullptr) : 1);
       ++seed) {
    using Source = RandomGraph<T, Layout, Backend>;
    const auto batch = static_cast<int64_t>(1 + seed % 2);
    // The fused one is made for the other batch, so that each case tests `resized` too.
    const Network<Backend> unfused(backend, Source::make(seed, batch), {.fuse = false});
    const std::vector shapes(unfused.inputs().size(), unfused.inputs()[0].shape);
    const Network<Backend> fused = Network<Backend>(backend, Source::make(seed, 3 - batch)).resized(backend, shapes);

    GraphRun<T, Backend> actual(fused);
    const auto inputs = actual.inputs;
    const std::size_t before = allocations();
    fused.run(backend, actual.x, actual.y);
    const std::size_t allocated = allocations() - before;

    std::string steps;
    fused.trace(backend, actual.x, actual.y, [&](const auto& step) {
      const std::string operation(step.operation());
      step.run();
      steps += operation + " ";
      if (operation.starts_with("pad+")) fused_operations.insert("pad");
      if (operation.find('+', 4) != std::string::npos)
        fused_operations.insert(operation.substr(operation.rfind('+') + 1));
    });
    CAPTURE(T::name, Layout::name, seed, steps);
    if constexpr (std::same_as<typename Backend::Memory, Host> && !detail::is_oracle<Backend>) CHECK(allocated == 0);

    GraphRun<T, Backend> wanted(unfused);
    unfused.run(backend, wanted.x, wanted.y);
    expect_same_results<T>(actual.outputs, wanted.outputs);
    expect_same_results<QASYMM8>(actual.inputs, inputs);
  }
  return fused_operations;
}

}  // namespace lathe::test
