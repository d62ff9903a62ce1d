// Moves tensors and their windows between Lathe's conventions and ACL's.
#pragma once

#include <arm_compute/function_info/ActivationLayerInfo.h>
#include <arm_compute/runtime/Tensor.h>

#include "common/host_tensor.hpp"
#include "lathe/ops/activation.hpp"
#include "lathe/ops/window.hpp"

namespace lathe::programs::arm {

namespace acl = arm_compute;

acl::DataLayout acl_layout(Order order);

acl::Size2D to_acl(const Size2d& size);
acl::PadStrideInfo to_acl(const Size2d& stride, const Padding& padding, bool ceil_mode = false);
/// For a clamp.
acl::ActivationLayerInfo to_acl(const Activation& activation);

/// ACL numbers the axes from the innermost.
unsigned acl_axis(Axis axis, Order order);

/// ACL's `configure` may pad a tensor, so the order is: construct, configure, `put`, run, `get`.
class AclTensor : public acl::Tensor {
 public:
  /// Takes the type, the shape and the quantisation of `like`.
  AclTensor(const HostTensor& like, Order order);

  /// Allocates, and copies elements that lie densely in this tensor's order. Without elements it only allocates.
  void put(const HostTensor& source);
  void get(HostTensor& destination);

 private:
  template <class Visit>
  void for_each_row(const Visit& visit);
};

/// A filter that is given as {o, h, w, i}, as ACL wants it in `order`.
HostTensor acl_filter(const HostTensor& filter, bool depthwise, Order order);

}  // namespace lathe::programs::arm
