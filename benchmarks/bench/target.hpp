// A back end as lathe-bench sees it. Each has a unit that builds a `Target`, and a line in main.cpp.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "bench/dispatch.hpp"
#include "bench/networks/build.hpp"
#include "bench/roofline.hpp"
#include "common/device.hpp"
#include "lathe/core/tensor.hpp"
#include "lathe/ops/transfer.hpp"

namespace lathe::programs::bench {

struct Timing {
  double seconds = 0;
  std::string kernel;
  Algorithm algorithm = Algorithm::direct;
};

struct Target {
  std::unique_ptr<Device> device;
  std::unique_ptr<Roofline> roofline;
  /// `result` is allocated. It gives the output's first contents, and receives its last.
  std::function<Timing(const Problem&, HostTensor& result, double min_seconds)> time;
  std::function<std::unique_ptr<AnyNetwork>(const Recipe&, bool fuse)> build{};
};

Target cpu_target(const DeviceOptions& options, double roofline_seconds);
Target opencl_target(const DeviceOptions& options, double roofline_seconds);
Target reference_target(const DeviceOptions& options, double roofline_seconds);

/// A copy of `source` on the device.
template <class T, class Layout, class Backend>
Tensor<T, Layout, Backend> to_device(DeviceOf<Backend>& device, const HostTensor& source) {
  const View<const T, Layout> view = source.const_view<T, Layout>();
  Tensor<T, Layout, Backend> tensor(device.backend(), view.shape(), view.quantization());
  device.transfer([&] { upload(device.backend(), view, tensor); });
  return tensor;
}

template <class Backend>
Timing time_on(DeviceOf<Backend>& device, const Problem& problem, HostTensor& result, double min_seconds) {
  Backend& backend = device.backend();
  Timing timing;
  const auto run = [&](const auto& function, const auto& op, const auto&... rest) {
    if constexpr (requires { op.algorithm(); }) timing.algorithm = op.algorithm();
    timing.seconds = device.time([&] { function(backend, op, rest...); }, min_seconds);
  };
  with_formats(problem, [&]<class T, class Layout, class Out>(T, Layout, Out) {
    const auto x = to_device<T, Layout>(device, problem.input);
    const auto second = to_device<T, Layout>(device, problem.second);
    const auto indices = to_device<S32, Layout>(device, problem.indices);
    const auto mask = to_device<U8, Layout>(device, problem.mask);
    auto y = to_device<Out, Layout>(device, result);
    call_operator(problem, Stage{backend, x.const_view(), second.const_view(), indices.const_view(), mask.const_view(),
                                 y.view(), run});
    timing.kernel = device.last_kernel();
    device.transfer([&] { download(backend, y, result.view<Out, Layout>()); });
  });
  return timing;
}

template <class Backend>
Target make_target(std::unique_ptr<DeviceOf<Backend>> device, std::unique_ptr<Roofline> roofline) {
  const auto time = std::bind_front(time_on<Backend>, std::ref(*device));
  const auto build = std::bind_front(build_network<Backend>, std::ref(device->backend()));
  return {std::move(device), std::move(roofline), time, build};
}

}  // namespace lathe::programs::bench
