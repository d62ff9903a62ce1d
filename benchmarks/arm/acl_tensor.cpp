#include "arm/acl_tensor.hpp"

#include <algorithm>
#include <cstring>

namespace lathe::programs::arm {
namespace {

constexpr unsigned narrow(std::int64_t value) { return static_cast<unsigned>(value); }

acl::DataType acl_type(Type type) {
  switch (type) {
    case Type::f32: return acl::DataType::F32;
    case Type::f16: return acl::DataType::F16;
    case Type::qasymm8: return acl::DataType::QASYMM8;
    case Type::qasymm8_signed: return acl::DataType::QASYMM8_SIGNED;
    default: break;
  }
  return acl::DataType::S32;
}

}  // namespace

acl::DataLayout acl_layout(Order order) { return order == Order::nhwc ? acl::DataLayout::NHWC : acl::DataLayout::NCHW; }

acl::Size2D to_acl(const Size2d& size) { return {narrow(size.w), narrow(size.h)}; }

acl::PadStrideInfo to_acl(const Size2d& stride, const Padding& padding, bool ceil_mode) {
  return {narrow(stride.w),
          narrow(stride.h),
          narrow(padding.left),
          narrow(padding.right),
          narrow(padding.top),
          narrow(padding.bottom),
          ceil_mode ? acl::DimensionRoundingType::CEIL : acl::DimensionRoundingType::FLOOR};
}

acl::ActivationLayerInfo to_acl(const Activation& activation) {
  using Function = acl::ActivationLayerInfo::ActivationFunction;
  if (activation == Activation::none()) return {};
  if (activation == Activation::relu()) return {Function::RELU};
  if (activation.lower() == 0) return {Function::BOUNDED_RELU, activation.upper()};
  return {Function::LU_BOUNDED_RELU, activation.upper(), activation.lower()};
}

unsigned acl_axis(Axis axis, Order order) {
  const auto& axes = order == Order::nhwc ? NHWC::order : NCHW::order;
  return static_cast<unsigned>(axes.end() - std::ranges::find(axes, axis) - 1);
}

AclTensor::AclTensor(const HostTensor& like, Order order) {
  acl::TensorShape shape;
  for (const Axis axis : NHWC::order) shape.set(acl_axis(axis, order), static_cast<std::size_t>(like.shape[axis]));
  acl::TensorInfo description(shape, 1, acl_type(like.type));
  description.set_data_layout(acl_layout(order));
  if (is_quantized(like.type))
    description.set_quantization_info({like.quantization.scale, like.quantization.zero_point});
  allocator()->init(description);
}

template <class Visit>
void AclTensor::for_each_row(const Visit& visit) {
  const acl::TensorShape& shape = info()->tensor_shape();
  const std::size_t bytes = shape[0] * info()->element_size();
  for (std::size_t row = 0; row < shape.total_size_upper(1); ++row) {
    const acl::Coordinates first(0, row % shape[1], row / shape[1] % shape[2], row / shape[1] / shape[2]);
    visit(ptr_to_element(first), row * bytes, bytes);
  }
}

void AclTensor::put(const HostTensor& source) {
  allocator()->allocate();
  if (source.bytes.empty()) return;
  for_each_row(
      [&](void* row, std::size_t offset, std::size_t bytes) { std::memcpy(row, &source.bytes[offset], bytes); });
}

void AclTensor::get(HostTensor& destination) {
  destination.allocate();
  for_each_row(
      [&](void* row, std::size_t offset, std::size_t bytes) { std::memcpy(&destination.bytes[offset], row, bytes); });
}

HostTensor acl_filter(const HostTensor& filter, bool depthwise, Order order) {
  if (!depthwise) return reordered(filter, Order::nhwc, order);
  HostTensor image = filter;  // One image with a channel for each output.
  image.shape = {1, filter.shape.h, filter.shape.w, filter.shape.n};
  return reordered(image, Order::nchw, order);
}

}  // namespace lathe::programs::arm
