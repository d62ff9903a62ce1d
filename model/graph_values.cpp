#include "model/graph_values.hpp"

#include <algorithm>
#include <cstddef>
#include <utility>

namespace lathe::detail::model {
namespace {

Axis first_axis(std::size_t rank) { return NHWC::order.at(4 - std::clamp<std::size_t>(rank, 1, 4)); }

std::int64_t elements_inside(const Shape<NHWC>& shape, Axis axis) {
  std::int64_t count = 1;
  for (const Axis inner : NHWC::order) count *= inner > axis ? shape[inner] : 1;
  return count;
}

/// A reshape as the file has it.
struct ReshapeRule {
  Shape<NHWC> from, to;
  Axis from_first, to_first;
  std::optional<Axis> free;

  std::optional<Axis> counterpart(Axis axis) const {
    if (axis == from_first && from[axis] == to[to_first]) return to_first;
    for (const Axis other : NHWC::order) {
      if (from[axis] > 1 && to[other] == from[axis] && elements_inside(to, other) == elements_inside(from, axis))
        return other;
    }
    return std::nullopt;
  }

  Shape<NHWC> operator()(const Shape<NHWC>& input) const {
    if (from == to && from_first == to_first) return input;
    Shape<NHWC> shape = to;
    for (const Axis axis : NHWC::order) {
      if (input[axis] == from[axis]) continue;
      const std::optional<Axis> other = counterpart(axis);
      expect(other || free, "the file reshapes ", to_string(from), " to ", to_string(to),
             ", which says nothing of what becomes of ", to_string(input));
      if (other) shape[*other] = input[axis];
    }
    if (!free) return shape;
    shape[*free] = -1;
    return graph::fill_in_size(shape, input);
  }
};

}  // namespace

Operand operand_of(const HostTensor& format, Order order) {
  return with_any_type(format.type, [&]<class T>(T) {
    return with_layout(order, [&]<class Layout>(Layout) {
      return describe(Descriptor<T, Layout>{to_layout<Layout>(format.shape), format.quantization});
    });
  });
}

GraphValues::GraphValues(const NetworkFile& file, const ModelOptions& options, AnyGraph& graph)
    : file_(&file), options_(&options), graph_(&graph), values_(file.tensors.size()) {
  for (const auto& [name, id] : file.inputs) {
    Handle x = graph.builder().input(operand_of(tensor(id).format, Order::nhwc), name);
    if (type(id) != type_of(x)) x = graph.operators(x).convert(x, type(id), {});
    values_[id].front() = x;
  }
}

void GraphValues::add_outputs() {
  for (const auto& [name, id] : file_->outputs) {
    Handle y = get(id, Order::nhwc);
    if (type_of(y) == Type::f16) y = graph_->operators(y).convert(y, Type::f32, {});
    graph_->builder().output(y, name);
  }
}

Type GraphValues::type(TensorId id) const {
  return options_->f16 && is_float(tensor(id).format.type) ? Type::f16 : tensor(id).format.type;
}

Handle GraphValues::get(TensorId id, Order order) {
  expect(tensor(id).channel_scales.empty(), "the tensor ", tensor(id).key,
         " has several scales, which only a filter can");
  std::optional<Handle>& value = values_[id].at(order == Order::nhwc ? 0 : 1);
  if (value) return *value;
  const std::optional<Handle>& other = values_[id].at(order == Order::nhwc ? 1 : 0);
  return value.emplace(other && !tensor(id).constant ? graph_->transpose(*other) : constant(load(id), order));
}

void GraphValues::set(TensorId id, const Handle& value, const std::string& name) {
  const HostTensor& format = tensor(id).format;
  expect(type_of(value) == type(id) && shape_of(value) == format.shape, "it gives ", name_of(type_of(value)), " ",
         to_string(shape_of(value)), ", and the tensor ", tensor(id).key, " is ", name_of(type(id)), " ",
         to_string(format.shape));
  const bool recodes = value.description.quantization != format.quantization;
  const Handle y = recodes ? graph_->operators(value).convert(value, type(id), format.quantization) : value;
  graph_->builder().name(y, name);
  values_[id].at(order_of(y) == Order::nhwc ? 0 : 1) = y;
}

void GraphValues::charge(TensorId id, std::int64_t times) {
  expect(tensor(id).constant, "the tensor ", tensor(id).key, " must be a constant");
  loaded_bytes_ += times * tensor(id).format.byte_count();
  expect(loaded_bytes_ <= options_->max_bytes, "the weights need more than the ", options_->max_bytes,
         " bytes that max_bytes allows");
}

HostTensor GraphValues::load(TensorId id) {
  charge(id);
  return file_->stored(id);
}

std::span<const std::byte> GraphValues::borrow(TensorId id, HostTensor& copy) {
  charge(id);
  if (const std::span<const std::byte> bytes = file_->stored_in_place(id); !bytes.empty()) return bytes;
  copy = file_->stored(id);
  return copy.bytes;
}

HostTensor GraphValues::widen(TensorId id, Axis axis) {
  charge(id, sizeof(float));
  const HostTensor bytes = file_->stored(id);
  const std::vector<float> scales = scales_of(tensor(id), bytes.shape[axis]);
  const auto run = static_cast<std::size_t>(elements_inside(bytes.shape, axis));
  HostTensor floats{Type::f32, bytes.shape, {}, {}};
  floats.allocate();
  const std::span<float> to = floats.elements<float>();
  for (std::size_t i = 0; const std::int8_t value : bytes.elements<std::int8_t>()) {
    to[i] = scales[i / run % scales.size()] * static_cast<float>(value);
    ++i;
  }
  return floats;
}

Handle GraphValues::constant(HostTensor values, Order order) {
  values = with_floats_as(options_->f16 ? Type::f16 : Type::f32, std::move(values));
  if (order != Order::nhwc) values = reordered(values, Order::nhwc, order);
  const Operand description = operand_of(values, order);
  return graph_->builder().constant(description, std::move(values.bytes));
}

Handle GraphValues::in_order(const Handle& x, Order order) { return order_of(x) == order ? x : graph_->transpose(x); }

Handle GraphValues::reshape(const Handle& x, std::size_t rank, TensorId to, std::optional<Axis> free) {
  const Shape<NHWC>& shape = tensor(to).format.shape;
  expect(shape.size() == shape_of(x).size(), to_string(shape_of(x)), " cannot be reshaped to ", to_string(shape));
  const ReshapeRule rule{shape_of(x), shape, first_axis(rank), first_axis(tensor(to).rank()), free};
  return graph_->builder().reshape(in_order(x, Order::nhwc), NHWC::order, {rule});
}

}  // namespace lathe::detail::model
