// `PROGRAM CASE half|full RESULTS` counts Lathe on a case, and saves every step's output for check_lathe.cpp. It prints
// a letter for each step's algorithm, and a single layer's kernel.
#include "arm/lathe_step.hpp"
#include "arm/program.hpp"

namespace lathe::programs::arm {
namespace {

void count_lathe(const Arguments& arguments) {
  Case whole(arguments[0]);
  std::vector<ReadyStep> steps;
  std::vector<const HostTensor*> outputs;
  std::string algorithms;
  for (const Step& step : whole.steps) {
    steps.push_back(linked_operators().at(operator_of(step))(whole, step, sums_named(arguments[1])));
    outputs.push_back(&whole.tensors[step.y]);
    algorithms += steps.back().algorithm == Algorithm::winograd ? 'w' : 'd';
  }
  count_second_call([&] {
    for (const ReadyStep& step : steps) step.run();
  });
  save_tensors(arguments[2], outputs);
  std::cout << "done " << algorithms << ' ' << (steps.size() == 1 ? steps[0].last_kernel() : "") << '\n';
}

}  // namespace
}  // namespace lathe::programs::arm

int main(int argc, char** argv) {
  using namespace lathe::programs::arm;
  return run_program(argc, argv, 3, count_lathe);
}
