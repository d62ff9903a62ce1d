// A network's tensors on a back end.
#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "common/device.hpp"
#include "lathe/core/tensor.hpp"
#include "lathe/ops/transfer.hpp"
#include "net/memory_plan.hpp"

namespace lathe::programs::net {

/// Calls `visit` with the tag of a type that a network's activations can have.
template <class Visit>
decltype(auto) with_activation_type(Type type, const Visit& visit) {
  if (type == Type::f32) return visit(F32{});
  if (type == Type::qasymm8) return visit(QASYMM8{});
  if (type == Type::qasymm8_signed) return visit(QASYMM8_SIGNED{});
  throw std::runtime_error("no operator takes " + std::string(name_of(type)) + " data");
}

template <class Layout, class Backend>
class Workspace {
 public:
  template <class T, class L = Layout>
  using DeviceView = View<T, L, typename Backend::Memory>;

  Workspace(DeviceOf<Backend>& device, const Network& network, const MemoryPlan& plan)
      : device_(&device), network_(&network), offsets_(plan.offsets) {
    for (const auto& arena : plan.arena_size) {
      with_activation_type(arena.first, [&]<class T>(T) {
        const Quantization any = QuantizedType<T> ? Quantization{1, 0} : Quantization{};
        std::get<Arena<T>>(arenas_) = allocate<T, NHWC>({.c = arena.second}, any);
      });
    }
  }

  Backend& backend() const { return device_->backend(); }
  const NetworkTensor& tensor(TensorId id) const { return network_->tensors[id]; }

  /// Memory that lasts as long as the workspace.
  template <class T, class L>
  DeviceView<T, L> allocate(const Shape<NHWC>& shape, const Quantization& quantization) {
    const auto owner = std::make_shared<Tensor<T, L, Backend>>(backend(), to_layout<L>(shape), quantization);
    owned_.push_back(owner);
    return owner->view();
  }

  /// An activation's place in its arena, or a new copy of a constant.
  template <class T>
  DeviceView<T> view(TensorId id) {
    const HostTensor& host = tensor(id).host;
    if (name_of(host.type) != T::name) {
      throw std::runtime_error("the tensor " + tensor(id).key + " must be " + std::string(T::name) + ", got " +
                               std::string(name_of(host.type)));
    }
    if (!tensor(id).constant) {
      return {std::get<Arena<T>>(arenas_)->data({.c = offsets_[id]}), to_layout<Layout>(host.shape), host.quantization};
    }
    const DeviceView<T> copy = allocate<T, Layout>(host.shape, host.quantization);
    write(host, copy);
    return copy;
  }

  /// `values` are in NHWC.
  void write(TensorId id, const HostTensor& values) {
    with_activation_type(values.type, [&]<class T>(T) { this->write(values, this->template view<T>(id)); });
  }

  /// In NHWC.
  HostTensor read(TensorId id) {
    HostTensor values = tensor(id).host;
    values.allocate();
    with_activation_type(values.type, [&]<class T>(T) {
      device_->transfer([&] { download(backend(), this->template view<T>(id), values.view<T, Layout>()); });
    });
    return reordered(values, order, Order::nhwc);
  }

 private:
  static constexpr Order order = std::same_as<Layout, NHWC> ? Order::nhwc : Order::nchw;

  template <class T>
  using Arena = std::optional<DeviceView<T, NHWC>>;

  template <class T>
  void write(const HostTensor& values, const DeviceView<T>& destination) {
    const HostTensor source = reordered(values, Order::nhwc, order);
    device_->transfer([&] { upload(backend(), source.const_view<T, Layout>(), destination); });
  }

  DeviceOf<Backend>* device_;
  const Network* network_;
  std::vector<std::int64_t> offsets_;
  std::vector<std::shared_ptr<void>> owned_;
  std::tuple<Arena<F32>, Arena<QASYMM8>, Arena<QASYMM8_SIGNED>> arenas_;
};

}  // namespace lathe::programs::net
