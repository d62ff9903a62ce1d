// A back end as lathe-bench sees it. Each has a unit that builds a `Target`, and a line in main.cpp.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "bench/extended.hpp"
#include "bench/problem.hpp"
#include "bench/roofline.hpp"
#include "common/device.hpp"
#include "lathe/core/tensor.hpp"
#include "lathe/ops/transfer.hpp"

namespace lathe::programs::bench {

/// A problem with its weights packed and its tensors on the device.
struct Prepared {
  Call run;
  std::function<void(HostTensor&)> download;
  Algorithm algorithm = Algorithm::direct;
};

struct Target {
  std::unique_ptr<Device> device;
  std::unique_ptr<Roofline> roofline;
  /// `result` is allocated, and gives the output's first contents.
  std::function<Prepared(const Problem&, const HostTensor& result)> prepare;
};

Target cpu_target(const DeviceOptions& options, double roofline_seconds);
Target opencl_target(const DeviceOptions& options, double roofline_seconds);
Target reference_target(const DeviceOptions& options, double roofline_seconds);

template <class Backend, class Operator, class X, class Y>
void launch(Backend& backend, const Operator& op, const X& x, const Y& y) {
  if constexpr (std::same_as<Operator, Pool2dParams>) {
    pool2d(backend, op, x, y);
  } else if constexpr (std::same_as<Operator, ReduceParams>) {
    reduce(backend, op, x, y);
  } else {
    op(backend, x, y);
  }
}

/// A copy of `source` on the device.
template <class T, class Layout, class Backend>
std::shared_ptr<Tensor<T, Layout, Backend>> to_device(DeviceOf<Backend>& device, const HostTensor& source) {
  const View<const T, Layout> view = source.const_view<T, Layout>();
  auto tensor = std::make_shared<Tensor<T, Layout, Backend>>(device.backend(), view.shape(), view.quantization());
  device.transfer([&] { upload(device.backend(), view, *tensor); });
  return tensor;
}

template <class T, class Layout, class Backend>
std::function<void(HostTensor&)> downloader(DeviceOf<Backend>& device, std::shared_ptr<Tensor<T, Layout, Backend>> y) {
  return [&device, y = std::move(y)](HostTensor& host) {
    device.transfer([&] { download(device.backend(), *y, host.view<T, Layout>()); });
  };
}

template <class T, class Layout, class Backend>
Prepared prepare(DeviceOf<Backend>& device, const Problem& problem, const HostTensor& result) {
  Backend& backend = device.backend();
  const auto x = to_device<T, Layout>(device, problem.input);
  if (problem.layer.is_extended()) {
    const auto second = to_device<T, Layout>(device, problem.second);
    const auto y = to_device<T, Layout>(device, result);
    const auto op = std::make_shared<const ExtendedOperator<T, Layout, Backend>>(backend, problem);
    return {[&backend, x, second, y, op] { (*op)(backend, x->const_view(), second->const_view(), y->view()); },
            downloader(device, y)};
  }
  return with_operator<T, Layout>(backend, problem, [&]<class Operator, class Out>(Operator op, Out) {
    const auto y = to_device<Out, Layout>(device, result);
    Prepared prepared;
    if constexpr (requires { op.algorithm(); }) prepared.algorithm = op.algorithm();
    prepared.run = [&backend, x, y, op = std::make_shared<const Operator>(std::move(op))] {
      launch(backend, *op, x->const_view(), y->view());
    };
    prepared.download = downloader(device, y);
    return prepared;
  });
}

template <class Backend>
Target make_target(std::unique_ptr<DeviceOf<Backend>> device, std::unique_ptr<Roofline> roofline) {
  const auto prepare_any = [&on = *device](const Problem& problem, const HostTensor& result) {
    return with_type(problem.type, [&]<class T>(T) {
      return with_layout(problem.order, [&]<class Layout>(Layout) { return prepare<T, Layout>(on, problem, result); });
    });
  };
  return {std::move(device), std::move(roofline), prepare_any};
}

}  // namespace lathe::programs::bench
