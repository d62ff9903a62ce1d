#include "peers/routes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "bench/csv.hpp"

namespace lathe::programs::peers {
namespace {

std::vector<Kernel> find_kernels(PeerProblem& problem) {
  std::vector<Kernel> kernels;
  for (const Tag layout : {Tag::nhwc, Tag::nchw, Tag::nChw8c, Tag::any}) add_onednn_kernels(problem, layout, kernels);
  // oneDNN's reference kernels are a hundred times slower than its others.
  const auto is_reference = [](const Kernel& k) { return k.implementation.find(" ref") != std::string::npos; };
  if (!std::ranges::all_of(kernels, is_reference)) std::erase_if(kernels, is_reference);
  for (const Tag layout : {Tag::nhwc, Tag::nchw}) add_xnnpack_kernels(problem, layout, kernels);
  return kernels;
}

}  // namespace

std::vector<Route> find_routes(PeerProblem& problem) {
  const std::vector<Kernel> kernels = find_kernels(problem);
  std::vector<Route> routes;
  for (const Order order : orders) {
    const Tag layout = order == Order::nhwc ? Tag::nhwc : Tag::nchw;
    const Memory input = problem.input(layout);
    const Memory output = problem.allocate(problem.output_desc(layout));
    for (const Kernel& kernel : kernels) {
      const bool before = kernel.input.get_desc() != input.get_desc();
      const bool after = kernel.output.get_desc() != output.get_desc();
      if (problem.type() == Type::f16 && (before || after)) continue;  // On AVX2 that costs 100 ns an element.

      std::vector<Call> steps{kernel.run};
      if (before) steps.insert(steps.begin(), problem.reorder(input, kernel.input));
      if (after) steps.push_back(problem.reorder(kernel.output, output));
      const Route route{fmt::format("{},{},{},{}", bench::csv_text(problem.layer().name), name_of(problem.type()),
                                    name_of(order), kernel.peer),
                        (before ? "reorder+" : "") + kernel.implementation + (after ? "+reorder" : ""), [steps] {
                          for (const Call& step : steps) step();
                        }};

      if (!before) std::memcpy(kernel.input.get_data_handle(), input.get_data_handle(), input.get_desc().get_size());
      for (const Memory& y : {output, kernel.output}) std::memset(y.get_data_handle(), 0xff, y.get_desc().get_size());
      route.run();
      const double error = problem.error(after ? output : kernel.output, layout, kernel.counts_padding);
      if (error <= 1) {
        routes.push_back(route);
      } else {
        fmt::print(stderr, "wrong, so not timed: {} {} ({:.3g} times the allowed error)\n", route.key,
                   route.implementation, error);
      }
    }
  }
  return routes;
}

}  // namespace lathe::programs::peers
