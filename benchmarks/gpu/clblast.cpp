// lathe-clblast: Lathe's portable implicit GEMM against CLBlast's convolution, which exists in F32 NCHW alone. Both are
// timed as lathe-bench times a layer, and checked against `Reference`.
#include <cmath>
#include <string>

#include "bench/target.hpp"
#include "common/command_line.hpp"
#include "common/input.hpp"
#include "common/opencl_device.hpp"
#include "instances/opencl/conv2d.hpp"

// After Lathe, which chooses the version of the OpenCL headers.
#include <clblast.h>

namespace lathe::programs::bench {
namespace {

/// Also times a kernel that Lathe did not enqueue.
class Timer : public OpenCLTimer {
 public:
  using OpenCLTimer::OpenCLTimer;

  cl_event* foreign_event() { return &foreign_(); }

  double time_once(const Call& call) override {
    foreign_ = {};
    const double seconds = OpenCLTimer::time_once(call);
    if (foreign_() == nullptr) return seconds;
    finish();
    return 1e-9 * static_cast<double>(foreign_.getProfilingInfo<CL_PROFILING_COMMAND_END>() -
                                      foreign_.getProfilingInfo<CL_PROFILING_COMMAND_START>());
  }

 private:
  cl::Event foreign_;
};

/// `call` takes the input and the output.
template <class Convolve>
double time_checked(Timer& timer, const Problem& problem, const Convolve& call) {
  HostTensor result = problem.output;
  result.allocate(std::byte{0xff});
  auto x = to_device<F32, NCHW>(timer, problem.input);
  auto y = to_device<F32, NCHW>(timer, result);
  const double seconds = timer.time([&] { call(x, y); }, 0.015);
  download(timer.backend(), y, result.view<F32, NCHW>());
  const std::string fault = check(problem, result, Algorithm::direct);
  require(fault.empty(), "{} is wrong: {}", problem.layer.name, fault);
  return seconds;
}

double time_lathe(Timer& timer, const Problem& problem) {
  const auto [o, h, w, i] = problem.filter.shape;
  const Conv2d<F32, NCHW, OpenCL> conv(timer.backend(), operators::conv2d::params(problem.layer, Algorithm::direct),
                                       Filter<F32>(problem.filter.elements<float>(), Ohwi{o, h, w, i}),
                                       problem.bias.elements<float>());
  return time_checked(timer, problem, [&](auto& x, auto& y) { conv(timer.backend(), x, y); });
}

double time_clblast(Timer& timer, const Problem& problem) {
  const Workload& layer = problem.layer;
  auto filter = to_device<F32, NCHW>(timer, reordered(problem.filter, Order::nhwc, Order::nchw));
  const auto size = [](std::int64_t number) { return static_cast<std::size_t>(number); };
  const auto buffer = [](auto& tensor) { return tensor.view().data().buffer(); };
  cl_command_queue queue = timer.backend().queue()();
  return time_checked(timer, problem, [&](auto& x, auto& y) {
    const clblast::StatusCode status = clblast::Convgemm<float>(
        clblast::KernelMode::kCrossCorrelation, size(layer.input.c), size(layer.input.h), size(layer.input.w),
        size(layer.window.h), size(layer.window.w), size(layer.pad), size(layer.pad), size(layer.stride),
        size(layer.stride), size(layer.dilation), size(layer.dilation), size(layer.output_channels),
        size(layer.input.n), buffer(x), 0, buffer(filter), 0, buffer(y), 0, &queue, timer.foreign_event());
    require(status == clblast::StatusCode::kSuccess, "CLBlast fails with {}", static_cast<int>(status));
  });
}

/// Whether Lathe is at least twice as fast, as a geometric mean.
bool compare(const DeviceOptions& options, int batch) {
  Timer timer(options);
  fmt::print("{}; {}\n{:20}{:>12}{:>12}{:>7}\n", timer.description(), timer.method(), "layer", "Lathe, us",
             "CLBlast, us", "ratio");
  double logarithms = 0;
  int layers = 0;
  for (Workload layer : built_in_workloads("main")) {
    if (layer.op != "conv") continue;
    layer.input.n *= batch;
    Problem problem(layer, Type::f32, Order::nchw);
    problem.bias.allocate();  // Zeros: CLBlast adds no bias.
    const double ours = time_lathe(timer, problem);
    const double theirs = time_clblast(timer, problem);
    fmt::print("{:20}{:12.1f}{:12.1f}{:7.2f}\n", layer.name, 1e6 * ours, 1e6 * theirs, theirs / ours);
    logarithms += std::log(theirs / ours);
    ++layers;
  }
  const double mean = std::exp(logarithms / layers);
  fmt::print("{:44}{:7.2f}\n", "geometric mean", mean);
  return mean >= 2;
}

}  // namespace
}  // namespace lathe::programs::bench

// NOLINTNEXTLINE(bugprone-exception-escape): only declaring an option wrongly throws this far.
int main(int argc, char** argv) {
  using namespace lathe::programs;
  DeviceOptions options;
  options.portable = true;
  int batch = 64;
  CLI::App app("Times the portable F32 convolution against CLBlast's, and fails unless it is twice as fast.");
  app.add_option("--device", options.device, "gpu, cpu, or part of a name");
  app.add_option("--batch", batch, "Multiplies each layer's n")->check(CLI::Range(1, 1024))->capture_default_str();
  return run_program(app, argc, argv, [&] { return bench::compare(options, batch); });
}
