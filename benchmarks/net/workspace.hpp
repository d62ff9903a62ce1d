// A network's tensors on an engine.
#pragma once

#include <map>
#include <vector>

#include "net/engine.hpp"
#include "net/memory_plan.hpp"

namespace lathe::programs::net {

/// The engine and the network must outlive it.
class Workspace {
 public:
  Workspace(Engine& engine, const Network& network, const MemoryPlan& plan, Order order);

  Engine& engine() const { return *engine_; }
  const NetworkTensor& tensor(TensorId id) const { return network_->tensors[id]; }

  /// An activation's place in its arena, or a new copy of a constant.
  Operand operand(TensorId id);

  /// New memory for a tensor of that description.
  Operand allocate(Operand like);

  /// `values` are in NHWC. Floats are rounded to F16 if the operand is.
  void write(const HostTensor& values, const Operand& y);

  /// In NHWC.
  HostTensor read(const Operand& x);

 private:
  Engine* engine_;
  const Network* network_;
  Order order_;
  std::vector<std::int64_t> offsets_;
  std::map<Type, std::size_t> arenas_;
};

}  // namespace lathe::programs::net
