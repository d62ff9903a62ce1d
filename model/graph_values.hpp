// A file's tensors as the values of a graph, in the types and the layout that the options ask for.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lathe/model.hpp"
#include "model/network_file.hpp"
#include "model/operators.hpp"

namespace lathe::detail::model {

Operand operand_of(const HostTensor& format, Order order);

/// The file, the options and the graph must outlive it.
class GraphValues {
 public:
  /// Adds the inputs.
  GraphValues(const NetworkFile& file, const ModelOptions& options, AnyGraph& graph);

  void add_outputs();

  const NetworkFile& file() const { return *file_; }
  AnyGraph& graph() const { return *graph_; }
  const FileTensor& tensor(TensorId id) const { return file_->tensors[id]; }
  Order order() const { return options_->nchw ? Order::nchw : Order::nhwc; }
  Type type(TensorId id) const;

  /// An input, a layer's result or a constant.
  Handle get(TensorId id, Order order);
  void set(TensorId id, const Handle& value, const std::string& name);

  /// A constant's values. They count against the options' `max_bytes` each time.
  HostTensor load(TensorId id);

  /// The same where they lie in the file, or else in `copy`.
  std::span<const std::byte> borrow(TensorId id, HostTensor& copy);

  /// 8-bit weights as floats. Their scales run along `axis`.
  HostTensor widen(TensorId id, Axis axis);

  Handle constant(HostTensor values, Order order);
  Handle in_order(const Handle& x, Order order);

  /// `x`, which has `rank` axes in the file, under the shape of a tensor. If the inputs are resized, that shape follows
  /// `x` along the first axis, along any that both have alike, and along its free one.
  Handle reshape(const Handle& x, std::size_t rank, TensorId to, std::optional<Axis> free = {});

 private:
  void charge(TensorId id, std::int64_t times = 1);

  const NetworkFile* file_;
  const ModelOptions* options_;
  AnyGraph* graph_;
  std::vector<std::array<std::optional<Handle>, orders.size()>> values_;
  std::int64_t loaded_bytes_ = 0;
};

}  // namespace lathe::detail::model
