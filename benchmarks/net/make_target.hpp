#pragma once

#include <memory>
#include <utility>

#include "net/operators.hpp"
#include "net/target.hpp"

namespace lathe::programs::net {

template <class Layout, class Backend>
Runtime make_runtime(DeviceOf<Backend>& device, const Network& network, const MemoryPlan& plan) {
  const auto workspace = std::make_shared<Workspace<Layout, Backend>>(device, network, plan);
  return {.prepare =
              [workspace](const Layer& layer) {
                return with_activation_type(workspace->tensor(*layer.inputs.front()).host.type, [&]<class T>(T) {
                  return LayerBuilder<T, Layout, Backend>(*workspace, layer).make();
                });
              },
          .write = [workspace](TensorId id, const HostTensor& values) { workspace->write(id, values); },
          .read = [workspace](TensorId id) { return workspace->read(id); }};
}

template <class Backend>
Target make_target(std::unique_ptr<DeviceOf<Backend>> device) {
  const auto load = [&on = *device](const Network& network, const MemoryPlan& plan, Order order) {
    return with_layout(order, [&]<class Layout>(Layout) { return make_runtime<Layout>(on, network, plan); });
  };
  return {std::move(device), load};
}

}  // namespace lathe::programs::net
