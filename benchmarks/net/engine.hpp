// A back end as lathe-net sees it: types and layouts are values, so that all but engine_on.hpp is compiled once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "common/device.hpp"
#include "common/host_tensor.hpp"
#include "lathe/ops/activate.hpp"
#include "lathe/ops/arg_reduce.hpp"
#include "lathe/ops/concatenate.hpp"
#include "lathe/ops/conv2d.hpp"
#include "lathe/ops/convert.hpp"
#include "lathe/ops/depth_to_space.hpp"
#include "lathe/ops/depthwise_conv2d.hpp"
#include "lathe/ops/elementwise.hpp"
#include "lathe/ops/fully_connected.hpp"
#include "lathe/ops/instance_norm.hpp"
#include "lathe/ops/l2_norm.hpp"
#include "lathe/ops/matmul.hpp"
#include "lathe/ops/pad.hpp"
#include "lathe/ops/pool2d.hpp"
#include "lathe/ops/reduce.hpp"
#include "lathe/ops/resize.hpp"
#include "lathe/ops/softmax.hpp"
#include "lathe/ops/transposed_conv2d.hpp"

namespace lathe::programs::net {

/// A dense tensor in one of an engine's buffers.
struct Operand {
  Type type = Type::f32;
  Order order = Order::nhwc;
  Shape<NHWC> shape;
  Quantization quantization;
  std::size_t buffer = 0;
  std::int64_t offset = 0;  ///< In elements.
};

/// A filter and a bias, in the types that the operator takes.
struct Weights {
  const HostTensor* filter = nullptr;
  std::span<const float> channel_scales;  ///< If there are any, the filter is QSYMM8.
  const HostTensor* bias = nullptr;       ///< May be null.
};

/// Lathe's operators in one type and layout. Each function packs any weights, and returns the call with its arguments.
class Operators {
 public:
  using In = const Operand&;
  using Out = const Operand&;

  virtual ~Operators() = default;

  virtual Call bind(const Conv2dParams& params, const Weights& weights, In x, Out y) const = 0;
  virtual Call bind(const DepthwiseConv2dParams& params, const Weights& weights, In x, Out y) const = 0;
  virtual Call bind(const TransposedConv2dParams& params, const Weights& weights, In x, Out y) const = 0;
  virtual Call bind(const FullyConnectedParams& params, const Weights& weights, In x, Out y) const = 0;
  virtual Call bind(const InstanceNormParams& params, std::span<const float> gamma, std::span<const float> beta, In x,
                    Out y) const = 0;
  virtual Call bind(Elementwise kind, const ElementwiseParams& params, In a, In b, Out y) const = 0;
  virtual Call bind(const MatmulParams& params, In a, In b, Out y) const = 0;
  virtual Call bind(const ConcatenateParams& params, std::span<const Operand> inputs, Out y) const = 0;
  virtual Call bind(const SoftmaxParams& params, In x, Out y) const = 0;
  virtual Call bind(const ActivateParams& params, In x, Out y) const = 0;
  virtual Call bind(const ArgReduceParams& params, In x, Out y) const = 0;
  virtual Call bind(const DepthToSpaceParams& params, In x, Out y) const = 0;
  virtual Call bind(const L2NormParams& params, In x, Out y) const = 0;
  virtual Call bind(const LogSoftmaxParams& params, In x, Out y) const = 0;
  virtual Call bind(const PadParams& params, In x, Out y) const = 0;
  virtual Call bind(const Pool2dParams& params, In x, Out y) const = 0;
  virtual Call bind(const ReduceParams& params, In x, Out y) const = 0;
  virtual Call bind(const ResizeParams& params, In x, Out y) const = 0;
  virtual Call bind(const SpaceToDepthParams& params, In x, Out y) const = 0;
};

/// Its buffers last as long as it does, and so may the calls that it returns.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual Device& device() = 0;

  /// Returns the new buffer's number.
  virtual std::size_t allocate(std::int64_t bytes) = 0;
  virtual void write(std::span<const std::byte> bytes, const Operand& y) = 0;
  virtual void read(const Operand& x, std::span<std::byte> bytes) = 0;

  /// Into another layout or another type, but not both.
  virtual Call convert(const Operand& x, const Operand& y) = 0;

  /// For the type and the layout of `x`.
  virtual const Operators& operators(const Operand& x) = 0;
};

// Each back end has a unit that defines one of these, and a line in main.cpp.
std::unique_ptr<Engine> cpu_engine(const DeviceOptions& options);
std::unique_ptr<Engine> opencl_engine(const DeviceOptions& options);
std::unique_ptr<Engine> reference_engine(const DeviceOptions& options);

}  // namespace lathe::programs::net
