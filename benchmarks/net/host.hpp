// A back end that can load models. Each has a unit that opens one, and a line in main.cpp.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "common/any_network.hpp"
#include "lathe/model.hpp"

namespace lathe::programs::net {

struct ModelHost {
  std::unique_ptr<Device> device;
  std::function<std::unique_ptr<AnyNetwork>(const Model&, const ModelOptions&)> load;
};

ModelHost cpu_host(const DeviceOptions& options);
ModelHost opencl_host(const DeviceOptions& options);
ModelHost reference_host(const DeviceOptions& options);

template <class Backend>
ModelHost make_host(std::unique_ptr<DeviceOf<Backend>> device) {
  const auto load = [&backend = device->backend()](const Model& model, const ModelOptions& options) {
    return std::make_unique<NetworkOn<Backend>>(backend, model.load(backend, options));
  };
  return {std::move(device), load};
}

}  // namespace lathe::programs::net
