// Lathe on an app's own threads, here OpenMP's, and in the app's own working memory.
#include <omp.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <lathe/cpu/conv2d.hpp>
#include <vector>

using namespace lathe;

int main() {
  constexpr int threads = 3;
  std::int64_t tasks = 0;
  const auto parallel_for = [&](std::int64_t count, const CpuTask& task) {
    tasks += count;
#pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (std::int64_t i = 0; i < count; ++i) task(i, omp_get_thread_num());
  };

  // Each output is the sum of 3 x 3 x 16 ones.
  const std::vector<float> pixels(64 * 64 * 16, 1);
  const std::vector<float> weights(16 * 3 * 3 * 16, 1);
  std::vector<float> result(62 * 62 * 16);
  const View<const F32, NHWC> x(pixels, {1, 64, 64, 16});
  const View<F32, NHWC> y(result, {1, 62, 62, 16});

  // A trial with as many threads tells how much working memory the calls need.
  Cpu trial({.threads = threads, .parallel_for = parallel_for});
  const Conv2d<F32, NHWC, Cpu> conv(trial, {}, Filter<F32>(weights, Ohwi{16, 3, 3, 16}));
  conv(trial, x, y);
  std::vector<std::byte> scratch(trial.scratch_bytes());

  // This back end starts no thread and allocates nothing. Between its calls the memory is the app's to use.
  Cpu cpu({.threads = threads, .parallel_for = parallel_for, .scratch = scratch});
  std::ranges::fill(result, 0.0F);
  tasks = 0;
  conv(cpu, x, y);

  const auto [least, greatest] = std::ranges::minmax(result);
  std::cout << least << " to " << greatest << ", from " << tasks << " tasks in " << scratch.size() << " bytes\n";
}
