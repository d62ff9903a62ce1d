// A mobile driver holds kernels back until the queue is flushed, so the GPU would idle while a network is enqueued.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "lathe/opencl/runtime/tuning.hpp"

namespace lathe::detail::ocl {

class Flushing {
 public:
  Flushing() = default;

  Flushing(const Traits& traits, const Tuning& tuning) {
    const std::optional<Choice> tuned = tuning.find(problem, variants);
    variant_ = tuned ? tuned->variant : traits.kind == DeviceKind::mobile ? index_of(variants, "flush/every-8") : 0;
  }

  void count_kernel(const cl::CommandQueue& queue) {
    const int interval = variants.at(variant_).sizes[0];
    if (interval == 0 || ++kernels_ < interval) return;
    kernels_ = 0;
    require_success(clFlush(queue()), "clFlush");
  }

  /// Once for a device: times a network's worth of one call by the host's clock, at each interval.
  template <class Call>
  void tune(const Traits& traits, Tuning& tuning, const cl::CommandQueue& queue, const Call& call) {
    if (traits.kind != DeviceKind::mobile || tuning.find(problem, variants)) return;
    const auto measure = [&](std::size_t variant) {
      variant_ = variant;
      std::array<double, 3> times{};
      for (double& seconds : times) {
        const Stopwatch stopwatch(seconds);
        for (int layer = 0; layer < 64; ++layer) call();
        require_success(clFinish(queue()), "clFinish");
      }
      return std::ranges::min(times);
    };
    std::size_t best = variant_;
    double to_beat = 0.95 * measure(best);
    for (std::size_t variant = 0; variant < variants.size(); ++variant) {
      const double seconds = measure(variant);
      if (seconds < to_beat) best = variant;
      to_beat = std::min(to_beat, seconds);
    }
    variant_ = best;
    tuning.record(problem, variants.at(best), 1);
  }

 private:
  static constexpr Problem problem{"queue"};
  static constexpr std::array variants{Variant{"flush/never"}, Variant{"flush/every-2", {2}},
                                       Variant{"flush/every-8", {8}}, Variant{"flush/every-24", {24}}};

  std::size_t variant_ = 0;
  int kernels_ = 0;
};

}  // namespace lathe::detail::ocl
