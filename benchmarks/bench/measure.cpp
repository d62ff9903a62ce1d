#include "bench/measure.hpp"

#include <unistd.h>

#include <cstdio>

#include "common/input.hpp"

namespace lathe::programs::bench {
namespace {

/// One line of the terminal, which is left empty.
class Progress {
 public:
  explicit Progress(std::size_t total) : total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void show(std::size_t done, std::string_view label) const {
    clear();
    if (terminal_) fmt::print(stderr, "[{}/{}] {:.60}", done + 1, total_, label);
  }

  void clear() const {
    if (terminal_) static_cast<void>(std::fputs("\r\x1b[K", stderr));
  }

 private:
  std::size_t total_;
  bool terminal_ = isatty(STDERR_FILENO) != 0;
};

/// `Reference` takes the statistics of a whole input before it gives one element, which for a batch takes a thousand
/// times as long as the rest of a measurement. Where the images are independent, two of them are enough.
void narrow_check(Problem& problem, HostTensor& result) {
  if (!problem.layer.operation->statistics || problem.layer.axes.contains(Axis::n) || result.shape.n <= 2) return;
  for (HostTensor* const tensor : {&problem.input, &result}) {
    const std::int64_t image = tensor->byte_count() / tensor->shape.n;
    tensor->bytes.erase(tensor->bytes.begin() + image, tensor->bytes.end() - image);
    tensor->shape.n = 2;
  }
  problem.layer.input.n = problem.output.shape.n = 2;
}

Result measure_problem(Problem problem, Target& target, double min_seconds) {
  Result result;
  result.layer = problem.layer;
  result.type = problem.type;
  result.order = problem.order;
  result.multiply_adds = problem.multiply_adds;
  result.bytes = static_cast<double>(problem.bytes_read() + problem.bytes_written());
  result.streaming_seconds = target.roofline->streaming_seconds(problem.bytes_read(), problem.bytes_written());

  HostTensor output = problem.output;
  output.allocate(std::byte{0xff});  // NaN in floats, so that an element that is never written shows.
  target.device->take_overheads();
  const Timing timing = target.time(problem, output, min_seconds);
  result.seconds = timing.seconds;
  result.kernel = timing.kernel;
  result.overheads = target.device->take_overheads();
  narrow_check(problem, output);
  result.fault = check(problem, output, timing.algorithm);
  return result;
}

/// Holds each result against the best that the device was seen to do at any moment of the run.
void apply_ceilings(Report& report) {
  std::map<std::pair<std::string, double>, double> streaming;  // By layer and bytes, which some types share.
  for (const Result& result : report.results) {
    double& best = streaming.try_emplace({result.layer.name, result.bytes}, result.streaming_seconds).first->second;
    best = std::min(best, result.streaming_seconds);
  }
  for (Result& result : report.results) {
    result.streaming_seconds = streaming.at({result.layer.name, result.bytes});
    if (result.multiply_adds > 0) {
      result.compute_seconds = result.multiply_adds / report.multiply_adds_per_second.at(result.type);
    }
  }
}

}  // namespace

Report measure(const Plan& plan, Target& target) {
  Report report{target.device->description(), target.device->method(), {}, {}};
  const Progress progress(plan.layers.size() * plan.types.size() * plan.orders.size());
  for (const Workload& layer : plan.layers) {
    for (const Type type : plan.types) {
      for (const Order order : plan.orders) {
        if (!layer.operation->takes(layer, type, order)) continue;
        const std::string label = fmt::format("{} {} {}", layer.name, name_of(type), name_of(order));
        progress.show(report.results.size(), label);
        const Result& result = report.results.emplace_back(
            within(label, [&] { return measure_problem(Problem(layer, type, order), target, plan.min_seconds); }));
        if (result.multiply_adds > 0) {
          double& peak = report.multiply_adds_per_second[type];
          peak = std::max(peak, target.roofline->multiply_adds_per_second(type));
        }
        if (result.fault.empty()) continue;
        progress.clear();
        fmt::print(stderr, "{} is WRONG: {}\n", label, result.fault);
      }
    }
  }
  require(!report.results.empty(), "none of the layers exists in these types and layouts");
  apply_ceilings(report);
  return report;
}

}  // namespace lathe::programs::bench
