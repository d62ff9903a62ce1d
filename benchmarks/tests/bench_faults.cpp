// lathe-bench must notice a back end that is wrong, in every operator, type and layout.
#include <algorithm>
#include <cstddef>
#include <functional>
#include <iostream>
#include <string_view>
#include <vector>

#include "bench/measure.hpp"

namespace {

using lathe::programs::HostTensor;
namespace bench = lathe::programs::bench;

/// The first built-in layer of each name in the column `op`, on a few pixels. Some outputs are still too large to check
/// whole.
std::vector<bench::Workload> small_layers() {
  std::vector<bench::Workload> layers;
  for (const std::string_view suite : {"main", "extended"}) {
    for (bench::Workload layer : bench::built_in_workloads(suite)) {
      if (layer.input.h > 1) layer.input.h = 4;
      layer.input.w = layer.op == "detect" ? 20 : 4;
      if (layer.op == "attention") layer.window = {5, 2};
      if (layer.op == "projection") layer.output_channels = 9;
      if (std::ranges::count(layers, layer.op, &bench::Workload::op) == 0) layers.push_back(layer);
    }
  }
  return layers;
}

bool every_operator_has_a_layer() {
  return std::ranges::all_of(bench::all_operators(), [layers = small_layers()](const bench::Operator* operation) {
    const bool found = std::ranges::count(layers, operation, &bench::Workload::operation) > 0;
    if (!found) std::cout << "no built-in layer runs " << operation->names.front() << '\n';
    return found;
  });
}

/// Runs `Reference` with `spoil` applied to each output, and holds the verdicts against `expect_wrong`.
bool judged(std::string_view what, bool expect_wrong, const std::function<void(HostTensor&)>& spoil) {
  bench::Target target = bench::reference_target({}, 0);
  target.time = [&spoil, time = target.time](const bench::Problem& problem, HostTensor& result, double seconds) {
    bench::Timing timing = time(problem, result, seconds);
    spoil(result);
    return timing;
  };
  const auto& types = lathe::programs::compute_types;
  const auto& orders = lathe::programs::orders;
  const bench::Report report =
      bench::measure({small_layers(), {types.begin(), types.end()}, {orders.begin(), orders.end()}}, target);
  std::cout << what << ": " << report.wrong() << " of " << report.results.size() << " results were called wrong\n";
  return report.wrong() == (expect_wrong ? std::ssize(report.results) : 0);
}

}  // namespace

int main() {
  const bool clean = judged("untouched", false, [](HostTensor&) {});
  const bool last = judged("the last element", true, [](HostTensor& y) { y.bytes.back() ^= std::byte{0x40}; });
  return every_operator_has_a_layer() && clean && last ? 0 : 1;
}
