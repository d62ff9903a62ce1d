#include "arm/harness.hpp"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "common/input.hpp"

namespace lathe::programs::arm {
namespace {

auto find_named(const auto& choices, std::string_view name, const auto& name_of_choice) {
  const auto found = std::ranges::find(choices, name, name_of_choice);
  if (found == choices.end()) throw std::runtime_error("unknown name " + std::string(name));
  return *found;
}

}  // namespace

void Counter::count(const Call& call) const {
  if (warms_up_) call();
  getppid();
  call();
  getppid();
}

void Counter::report(std::string_view who, std::string_view method, std::string_view fault) {
  std::cout << "counted\t" << who << '\t' << method << '\t' << fault << '\n' << std::flush;
}

int run_counted(int argc, char** argv, const std::function<void(bench::Problem&, const Counter&)>& body) {
  try {
    if (argc != 6) throw std::runtime_error("this program is started by count.py");
    const auto name = [](auto choice) { return name_of(choice); };
    bench::Problem problem(
        find_named(bench::parse_workloads(read_file(argv[1], 4)).layers, argv[2], &bench::Workload::name),
        find_named(compute_types, argv[3], name), find_named(orders, argv[4], name));
    body(problem, Counter(argv[5] != std::string_view("first")));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

}  // namespace lathe::programs::arm
