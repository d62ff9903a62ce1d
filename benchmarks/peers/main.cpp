// lathe-peers: times oneDNN and XNNPACK on one thread, as lathe-bench times Lathe.
#include <list>
#include <map>

#include "common/command_line.hpp"
#include "common/input.hpp"
#include "peers/routes.hpp"

// Of the OpenMP runtime that oneDNN uses, which need not be this compiler's.
extern "C" void omp_set_num_threads(int count);

namespace lathe::programs::peers {
namespace {

/// The routes take turns, so that a disturbance hits them alike. Prints each peer's best.
void race(std::vector<Route>& routes) {
  constexpr int rounds = 12;
  std::map<std::string, const Route*> best;
  for (int round = 0; round < rounds; ++round) {
    for (Route& route : routes) {
      const Route*& winner = best.try_emplace(route.key, &route).first->second;
      if (round >= 2 && route.seconds > (round < 4 ? 4 : 1.5) * winner->seconds) continue;  // No longer a contender.
      const auto time_once = [&] {
        const Stopwatch watch;
        route.run();
        return watch.seconds();
      };
      route.seconds = std::min(route.seconds, fastest(time_once, 2e-3));
      if (route.seconds < winner->seconds) winner = &route;
    }
  }
  for (const auto& [key, route] : best) fmt::print("{},{:.2f},{}\n", key, 1e6 * route->seconds, route->implementation);
}

int run(int argc, char** argv) {
  std::string path;
  bool full_range = false;
  CLI::App app("Times oneDNN and XNNPACK on one thread, and prints each one's best way to compute each layer as CSV.",
               "lathe-peers");
  app.add_option("FILE", path, "A workload file")->required();
  app.add_flag("--full-range", full_range, "Use all 8 bits of the weights, which shows the kernels that saturate");
  return run_program(app, argc, argv, [&] {
    omp_set_num_threads(1);
    const bench::WorkloadFile file = bench::parse_workloads(read_file(path, 4));
    fmt::print("name,type,layout,peer,microseconds,implementation\n");
    for (const bench::Workload& layer : file.layers) {
      std::list<PeerProblem> problems;
      std::vector<Route> routes;
      for (const Type type : {Type::f32, Type::f16, Type::qasymm8}) {
        std::ranges::move(find_routes(problems.emplace_back(layer, type, full_range)), std::back_inserter(routes));
      }
      race(routes);
    }
    return true;
  });
}

}  // namespace
}  // namespace lathe::programs::peers

// NOLINTNEXTLINE(bugprone-exception-escape): only declaring an option wrongly throws this far.
int main(int argc, char** argv) { return lathe::programs::peers::run(argc, argv); }
