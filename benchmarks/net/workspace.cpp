#include "net/workspace.hpp"

#include <algorithm>

namespace lathe::programs::net {

Workspace::Workspace(Engine& engine, const Network& network, const MemoryPlan& plan, Order order)
    : engine_(&engine), network_(&network), order_(order), offsets_(plan.offsets) {
  for (const auto& [type, size] : plan.arena_size) arenas_[type] = engine.allocate(size * size_of(type));
}

Operand Workspace::operand(TensorId id) {
  const NetworkTensor& source = tensor(id);
  Operand result{source.type, order_, source.host.shape, source.host.quantization};
  if (source.constant) {
    result = allocate(result);
    write(source.host, result);
  } else {
    result.buffer = arenas_.at(source.type);
    result.offset = offsets_[id];
  }
  return result;
}

Operand Workspace::allocate(Operand like) {
  like.buffer = engine_->allocate(like.shape.size() * size_of(like.type));
  like.offset = 0;
  return like;
}

void Workspace::write(const HostTensor& values, const Operand& y) {
  const HostTensor source = reordered(values, Order::nhwc, y.order);
  if (source.type == y.type) return engine_->write(source.bytes, y);
  const std::span<const float> floats = source.elements<float>();
  const std::vector<Half> halves(floats.begin(), floats.end());
  engine_->write(std::as_bytes(std::span(halves)), y);
}

HostTensor Workspace::read(const Operand& x) {
  HostTensor values{x.type, x.shape, x.quantization, {}};
  values.allocate();
  engine_->read(x, values.bytes);
  return reordered(values, x.order, Order::nhwc);
}

}  // namespace lathe::programs::net
